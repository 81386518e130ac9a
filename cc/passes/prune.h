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

// Removes the unneeded readers of those outputs of the node that are not listed as inputs. Returns false if a listed
// node depends on such an output, so that the node must still run.
bool DropUnfedOutputs(Node& input);

// Whether a node that depends on the input loads only if the input's shape is known in full.
bool NeedsStaticShape(Node& input);

// Cuts at each input that must be fed, where that leaves nothing else for the caller to feed. The placeholder has the
// tensor's static shape, which converters need, but takes a batch of any size unless the graph needs the static one.
void CutAtComputedInputs(Rewriter& rw);

// A function waits for each of its table lookups and checks, even those whose results a cut has left unused. Such a
// wait would go on asking for an input that the caller no longer lists.
void StopWaitingForUnlistedInputs(Rewriter& rw);

// Removes the control edges for which `unwanted` holds, except those that hold a node in its loop or branch.
void RemoveControlEdges(Rewriter& rw, absl::FunctionRef<bool(Node& source, Node& reader)> unwanted);

}  // namespace graph_transforms
