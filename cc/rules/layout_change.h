// The change that one Reshape or Transpose makes, as it would apply to every tensor that has the same layout.
#pragma once

#include <optional>

#include "cc/rewrite/builder.h"

namespace graph_transforms {

class LayoutChange {
 public:
  // For a Transpose, or a change of shape that keeps the last axis.
  static std::optional<LayoutChange> Of(Node& node, Shapes& shapes);

  // Whether a tensor of this shape has the old layout, and can be changed to the new one and back.
  bool AppliesTo(const PartialShape& shape) const;
  // Whether a constant of this shape can be broadcast against the new layout, as it is against the old.
  bool Broadcasts(const Dims& constant) const;
  // Where an axis goes, if it stays whole.
  std::optional<int64_t> NewAxis(int64_t axis) const;
  // Whether it only regroups the axes before the last.
  bool KeepsRows() const { return order_.empty(); }
  // Whether the new layout is a matrix with the last axis of the old.
  bool Flattens() const { return order_.empty() && new_rows_.size() == 1; }

  // A change of shape or order, or none at all.
  struct Step {
    std::vector<int64_t> order;
    PartialShape from, to;

    bool is_idle() const;
    Output Build(Builder& build, Output tensor) const;
  };

  // From the old layout to the new, and back, for a tensor that has this shape in the old.
  Step ToNew(const Dims& old_shape) const;
  Step ToOld(const Dims& old_shape) const;
  // If the node is a change that can merge with this one: the one step from its input to the new layout of its result,
  // or from the new layout of its input to its result.
  std::optional<Step> ToNewFromInputOf(Node& node, Shapes& shapes) const;
  std::optional<Step> FromNewToResultOf(Node& node, Shapes& shapes) const;

  Output ForBroadcasting(Builder& build, Output constant, const Dims& shape) const;

 private:
  Dims NewShape(const Dims& old_shape) const;
  std::vector<int64_t> Inverse() const;
  static std::optional<Step> Reshaping(const PartialShape& from, const PartialShape& to);
  static std::optional<Step> Transposing(const std::vector<int64_t>& first, std::vector<int64_t> second);

  std::vector<int64_t> order_;  // For a Transpose.
  Dims old_rows_, new_rows_;    // Otherwise: all but the last axis.
};

}  // namespace graph_transforms
