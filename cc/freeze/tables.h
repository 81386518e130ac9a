#pragma once

#include "cc/graph/graph.h"

namespace graph_transforms {

// Nothing in a GraphDef marks what fills its lookup tables, and no output depends on it. This finds it for the tables
// that the outputs use, and adds it to the interface, along with the placeholders that give it the paths of its files.
void ListTableInitializers(Graph& graph);

}  // namespace graph_transforms
