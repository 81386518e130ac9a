// Builder: makes the nodes that a rule puts in place of a matched node. They are named after that node, and share its
// device and its loop or branch. Arithmetic on constants is left to constant folding.
#pragma once

#include <string_view>

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// The GraphDef producer version from which each op or attribute exists, with its TensorFlow release.
enum class Since {
  kAddV2 = 24,            // 1.4
  kDilations = 25,        // 1.5
  kLeakyRelu = 27,        // 1.13
  kExplicitPadding = 38,  // 1.14
  kBlockLstmV2 = 134,     // 1.15
};

// The result must load in the TensorFlow that made the input, so a rule writes nothing newer than the graph.
inline bool MayWrite(const Graph& graph, Since feature) { return graph.producer() >= static_cast<int>(feature); }

// Sets the attributes that follow from the node's inputs: their types, and their number.
void SetAttrsFromInputs(Node& node);

class Builder {
 public:
  Builder(Rewriter& rw, Node& like) : rw_(rw), like_(like) {}

  Node& Op(std::string_view op, absl::Span<const Output> inputs);
  // A node with the op, device and attributes of another, and other inputs.
  Node& Copy(const Node& original, absl::Span<const Output> inputs);

  Node& Const(const Tensor& value);
  Node& Int(int64_t value) { return Const(Tensor::OfInts(tensorflow::DT_INT32, {}, {value})); }
  Node& Ints(absl::Span<const int64_t> values);
  // Of the float type of `like`.
  Node& Scalar(Output like, double value);

  Node& Add(Output a, Output b);
  Node& Mul(Output a, Output b) { return Op("Mul", {a, b}); }
  Node& Reshape(Output x, absl::Span<const int64_t> dims) { return Op("Reshape", {x, Ints(dims)}); }
  Node& Transpose(Output x, absl::Span<const int64_t> order) { return Op("Transpose", {x, Ints(order)}); }

 private:
  Node& NewNode(std::string_view op, absl::Span<const Output> inputs);

  Rewriter& rw_;
  Node& like_;
};

}  // namespace graph_transforms
