#pragma once

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// Applies `rewrite` to the body of each function that the graph needs, as a graph whose inputs are the arguments and
// whose outputs are the results and the nodes that change state. Functions that cannot be written back are skipped.
void RewriteFunctionBodies(Graph& graph, absl::FunctionRef<void(Rewriter&)> rewrite);

}  // namespace graph_transforms
