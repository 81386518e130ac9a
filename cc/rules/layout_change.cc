#include "cc/rules/layout_change.h"

#include <algorithm>

#include "cc/rewrite/op_kinds.h"
#include "cc/rules/reshaping.h"

namespace graph_transforms {

std::optional<LayoutChange> LayoutChange::Of(Node& node, Shapes& shapes) {
  LayoutChange change;
  change.order_ = PermutationOf(node);
  if (node.Is("Transpose"))
    return std::is_sorted(change.order_.begin(), change.order_.end()) ? std::nullopt : std::optional(change);
  const Dims from = shapes.Symbolic(node.input(0)).value_or(Dims()), to = shapes.Symbolic(node).value_or(Dims());
  if (from.size() < 2 || to.size() < 2 || from.back() <= 0 || from.back() != to.back()) return std::nullopt;
  if (from == to) return std::nullopt;
  change.old_rows_.assign(from.begin(), from.end() - 1);
  change.new_rows_.assign(to.begin(), to.end() - 1);
  return change;
}

Dims LayoutChange::NewShape(const Dims& old_shape) const {
  Dims dims = new_rows_;
  dims.push_back(old_shape.back());
  return dims;
}

std::vector<int64_t> LayoutChange::Inverse() const {
  std::vector<int64_t> inverse(order_.size());
  for (size_t axis = 0; axis < order_.size(); ++axis) inverse[order_[axis]] = axis;
  return inverse;
}

bool LayoutChange::AppliesTo(const PartialShape& shape) const {
  if (!shape || !order_.empty()) return shape && shape->size() == order_.size();
  return !shape->empty() && shape->back() > 0 && Dims(shape->begin(), shape->end() - 1) == old_rows_ &&
         CanReshape(shape, NewShape(*shape)) && CanReshape(NewShape(*shape), shape);
}

bool LayoutChange::Broadcasts(const Dims& constant) const {
  return !order_.empty() || constant.empty() || ElementCount(constant) == constant.back();
}

std::optional<int64_t> LayoutChange::NewAxis(int64_t axis) const {
  const int64_t rank = order_.empty() ? old_rows_.size() + 1 : order_.size();
  if (axis < 0) axis += rank;
  if (axis < 0 || axis >= rank) return std::nullopt;
  if (!order_.empty()) return Inverse()[axis];
  return axis == rank - 1 ? std::optional<int64_t>(new_rows_.size()) : std::nullopt;
}

bool LayoutChange::Step::is_idle() const {
  return order.empty() ? from == to : std::is_sorted(order.begin(), order.end());
}

Output LayoutChange::Step::Build(Builder& build, Output tensor) const {
  if (is_idle()) return tensor;
  return order.empty() ? BuildReshape(build, tensor, from, *to) : build.Transpose(tensor, order);
}

LayoutChange::Step LayoutChange::ToNew(const Dims& old_shape) const {
  return KeepsRows() ? Step{{}, old_shape, NewShape(old_shape)} : Step{order_, {}, {}};
}

LayoutChange::Step LayoutChange::ToOld(const Dims& old_shape) const {
  return KeepsRows() ? Step{{}, NewShape(old_shape), old_shape} : Step{Inverse(), {}, {}};
}

std::optional<LayoutChange::Step> LayoutChange::Reshaping(const PartialShape& from, const PartialShape& to) {
  return CanReshape(from, to) ? std::optional(Step{{}, from, to}) : std::nullopt;
}

std::optional<LayoutChange::Step> LayoutChange::Transposing(const std::vector<int64_t>& first,
                                                            std::vector<int64_t> second) {
  if (first.size() != second.size()) return std::nullopt;
  for (int64_t& axis : second) axis = first[axis];
  return Step{second, {}, {}};
}

std::optional<LayoutChange::Step> LayoutChange::ToNewFromInputOf(Node& node, Shapes& shapes) const {
  if (!KeepsRows()) return Transposing(PermutationOf(node), order_);
  if (!IsReshaping(node)) return std::nullopt;
  return Reshaping(shapes.Symbolic(node.input(0)), NewShape(*shapes.Symbolic(node)));
}

std::optional<LayoutChange::Step> LayoutChange::FromNewToResultOf(Node& node, Shapes& shapes) const {
  if (!KeepsRows()) return Transposing(Inverse(), PermutationOf(node));
  if (!IsReshaping(node)) return std::nullopt;
  return Reshaping(NewShape(*shapes.Symbolic(node.input(0))), shapes.Symbolic(node));
}

Output LayoutChange::ForBroadcasting(Builder& build, Output constant, const Dims& shape) const {
  if (order_.empty()) return shape.size() <= 1 ? constant : build.Reshape(constant, {shape.back()});
  if (shape.empty()) return constant;
  Dims full = shape;
  full.insert(full.begin(), order_.size() - shape.size(), 1);
  return build.Transpose(build.Reshape(constant, full), order_);
}

}  // namespace graph_transforms
