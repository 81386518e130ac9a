// Writing a change of shape with constants alone. The shapes here have symbols for their unknown sizes.
#pragma once

#include <optional>

#include "cc/rewrite/builder.h"

namespace graph_transforms {

// What a Reshape would be given, with -1 for the one unknown size. Nothing if there are more, or if a size of 0 would
// leave -1 open.
std::optional<Dims> AsConstantShape(const Dims& shape);

// Whether one Reshape, ExpandDims or Squeeze with constant arguments can do it.
bool CanReshape(const PartialShape& from, const PartialShape& to);
// That node, or `x` itself if the shapes are the same.
Output BuildReshape(Builder& build, Output x, const PartialShape& from, const Dims& to);

// The order of a Transpose, if it is a constant permutation; or else nothing.
std::vector<int64_t> PermutationOf(const Node& node);

}  // namespace graph_transforms
