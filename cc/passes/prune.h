// Cutting a graph down to what its interface needs.
#pragma once

#include <optional>

#include "cc/graph/rewriter.h"

namespace graph_transforms {

// Fails unless there are outputs, and the graph has every listed node.
void RequireListedNodes(const Graph& graph);

// Removes the nodes that no listed node depends on.
void RemoveUnneededNodes(Graph& graph);

// Makes the node a Placeholder. One with several ports in use becomes an IdentityN over one Placeholder for each.
// Without `dtype`, a port keeps its type.
void CutAt(Rewriter& rw, Node& input, std::optional<DataType> dtype = std::nullopt, const PartialShape& shape = {});

// Cuts at each input that must be fed, where that leaves nothing else for the caller to feed.
void CutAtComputedInputs(Rewriter& rw);

// Removes the control edges for which `unwanted` holds, except those that hold a node in its loop or branch.
void RemoveControlEdges(Rewriter& rw, absl::FunctionRef<bool(Node& source)> unwanted);

}  // namespace graph_transforms
