// Cutting a graph down to what its interface needs.
#pragma once

#include <optional>

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// Fails unless there are outputs, and the graph has every listed node.
void RequireListedNodes(const Graph& graph);

// Removes the nodes that no listed node depends on.
void RemoveUnneededNodes(Graph& graph);

// Makes the node a Placeholder. One with several ports in use becomes an IdentityN over one Placeholder for each.
// Without `dtype`, a port keeps its type. Ports past the end of `shapes` get its last.
void CutAt(Rewriter& rw, Node& input, std::optional<DataType> dtype, const std::vector<PartialShape>& shapes);

// False if the graph reads an output of the node that is not listed as an input, so that it must still run.
bool IsFedWhole(const Node& input);

// Cuts at each input that must be fed, where that leaves nothing else for the caller to feed.
// The placeholder has the tensor's static shape, which converters need, but takes a batch of any size.
void CutAtComputedInputs(Rewriter& rw);

// Removes the control edges for which `unwanted` holds, except those that hold a node in its loop or branch.
void RemoveControlEdges(Rewriter& rw, absl::FunctionRef<bool(Node& source, Node& reader)> unwanted);

}  // namespace graph_transforms
