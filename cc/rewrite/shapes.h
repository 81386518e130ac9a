#pragma once

#include <optional>
#include <vector>

#include "cc/graph/order.h"
#include "cc/runtime/evaluator.h"

namespace graph_transforms {

// Static shape inference, done on demand for the part of the graph that a question depends on. It also follows the
// values of small integer tensors that are computed from shapes, even where only some of their elements are known.
class Shapes {
 public:
  // Stored `_output_shapes` are often stale, so by default only those of fed nodes count.
  explicit Shapes(const Graph& graph, bool trust_stored_shapes = false)
      : evaluator_(graph), trust_stored_shapes_(trust_stored_shapes) {}

  PartialShape Of(Output output) { return FactAbout(output).shape; }
  // The shapes that a fed node's outputs have when they are computed instead.
  std::vector<PartialShape> IfNotFed(Node& node);
  // The value, if every element of it follows from shapes and constants.
  std::optional<Tensor> KnownValue(Output output);
  bool HasPartialValue(Output output) { return FactAbout(output).partial; }

  static bool Measures(const Node& node) { return node.IsAnyOf({"Shape", "ShapeN", "Size", "Rank"}); }

 private:
  const Fact& FactAbout(Output output);
  const Fact& Recorded(Output output);
  std::vector<Fact> Infer(const Node& node);
  void FollowValues(const Node& node, absl::Span<const Fact* const> inputs, std::vector<Fact>& outputs);

  Evaluator evaluator_;
  const bool trust_stored_shapes_;
  PostOrder walk_;
  NodeMap<std::vector<Fact>> facts_;
};

}  // namespace graph_transforms
