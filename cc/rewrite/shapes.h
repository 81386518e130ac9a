// Shapes: the static shape of any tensor, inferred on demand and kept up to date as the graph is edited. It also tracks
// the values of small integer tensors that are computed from shapes.
#pragma once

#include <optional>
#include <vector>

#include "cc/graph/order.h"
#include "cc/rewrite/symbols.h"
#include "cc/runtime/evaluator.h"

namespace graph_transforms {

class Shapes : EditListener {
 public:
  // Stored `_output_shapes` are often stale, so by default only those of fed nodes count.
  explicit Shapes(const Graph& graph, bool trust_stored_shapes = false)
      : EditListener(graph), evaluator_(graph), trust_stored_shapes_(trust_stored_shapes) {}

  // With -1 for an unknown size.
  PartialShape Of(Output output) { return WithoutSymbols(Symbolic(output)); }
  // With a symbol for an unknown size. Symbols can be compared until the graph is next edited.
  PartialShape Symbolic(Output output) { return FactAbout(output).shape; }
  // -1 if it is unknown.
  int RankOf(Output output) { return FactAbout(output).shape ? FactAbout(output).shape->size() : -1; }
  // The shapes that a fed node's outputs have when they are computed instead.
  std::vector<PartialShape> IfNotFed(Node& node);

  // The value, if every element of it follows from shapes and constants.
  std::optional<Tensor> KnownValue(Output output);
  // The elements of a small integer tensor of which some, but not all, are symbols; or else nothing.
  std::vector<int64_t> PartialValue(Output output);

  Symbols& symbols() { return symbols_; }
  Evaluator& evaluator() { return evaluator_; }

 private:
  using Facts = absl::InlinedVector<Fact, 1>;
  using Inputs = absl::Span<const Fact* const>;

  static PartialShape WithoutSymbols(PartialShape shape);
  void OnChange(Node& node) override;
  const Fact& FactAbout(Output output);
  const Fact& Recorded(Output output);
  Facts Infer(const Node& node);
  Facts AskTensorFlow(const Node& node, Inputs inputs);
  PartialShape OfReshape(const Fact& input, const Fact& wanted);

  // These are in shape_values.cc.
  void Measure(const Node& node, const PartialShape& shape, Fact& result);
  void FollowValues(const Node& node, Inputs inputs, Facts& outputs);
  void FollowArithmetic(const Node& node, Inputs inputs, Fact& result);

  Evaluator evaluator_;
  const bool trust_stored_shapes_;
  Symbols symbols_;
  PostOrder walk_;
  NodeMap<Facts> facts_;
};

// Larger integer tensors are data, not shapes.
inline constexpr int64_t kMostFollowedElements = 256;

inline bool IsIndexType(DataType dtype) { return dtype == tensorflow::DT_INT32 || dtype == tensorflow::DT_INT64; }

// The shape that an elementwise op gives for operands of these shapes. A size that cannot be told is -1.
PartialShape Broadcast(const PartialShape& a, const PartialShape& b);
// Kernels broadcast over no more axes than this, after joining the neighbours that broadcast alike.
inline constexpr size_t kMostBroadcastAxes = 5;

// Fills in what `shape` leaves open from a hint of the same rank.
PartialShape Refined(PartialShape shape, const PartialShape& hint);
// What holds for a tensor that may have either shape.
PartialShape CommonShape(PartialShape a, const PartialShape& b);
// What holds for a tensor that has both shapes. Nothing if they contradict each other.
std::optional<Dims> MergeShapes(const PartialShape& a, const Dims& b);

}  // namespace graph_transforms
