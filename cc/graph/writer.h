// Encodes a Graph, a function or a single node as protobuf.
#pragma once

#include <memory>

#include "cc/graph/graph.h"
#include "cc/graph/rope.h"

namespace tensorflow {
class NodeDef;
}

namespace graph_transforms {

// The graph as a binary GraphDef. Equal graphs give equal bytes.
Rope WriteGraph(const Graph& graph);
void WriteGraph(const Graph& graph, Rope& out);
size_t EncodedSize(const Graph& graph);

// `original` with another body and name. The signature follows the body's arguments and results: their order, their
// types and the `_output_shapes` of the arguments. Each one's `index` says which of the original's it is, if any.
std::shared_ptr<const Function> WriteFunction(const Function& original, const FunctionBody& body,
                                              std::string_view name);

// As a NodeDef has it: "node", "node:port" or "^node".
std::string SpellEdge(Output source);

tensorflow::NodeDef ToNodeDef(const Node& node, bool with_value = true);

// The node with its op's default attributes filled in, and without control inputs: what kernels are built from.
tensorflow::NodeDef ToKernelNodeDef(const Node& node);

}  // namespace graph_transforms
