#include "cc/rules/reshaping.h"

#include <algorithm>

namespace graph_transforms {
namespace {

// The axes of size 1 that `longer` has and `shorter` lacks, if that is all that they differ in.
std::optional<Dims> ExtraAxes(const Dims& longer, const Dims& shorter) {
  Dims axes;
  for (size_t axis = 0; axis < longer.size(); ++axis) {
    const size_t other = axis - axes.size();
    if (other < shorter.size() && longer[axis] == shorter[other]) continue;
    if (longer[axis] != 1) return std::nullopt;
    axes.push_back(axis);
  }
  return longer.size() == shorter.size() + axes.size() ? std::optional(axes) : std::nullopt;
}

}  // namespace

std::optional<Dims> AsConstantShape(const Dims& shape) {
  Dims dims = shape;
  for (int64_t& size : dims) {
    if (size > std::numeric_limits<int32_t>::max()) return std::nullopt;
    size = std::max<int64_t>(size, -1);
  }
  const int open = std::count(dims.begin(), dims.end(), -1);
  if (open > 1 || (open == 1 && std::count(dims.begin(), dims.end(), 0) > 0)) return std::nullopt;
  return dims;
}

bool CanReshape(const PartialShape& from, const PartialShape& to) {
  if (!to) return false;
  if (AsConstantShape(*to)) return true;
  return from && (ExtraAxes(*from, *to) || (to->size() == from->size() + 1 && ExtraAxes(*to, *from)));
}

Output BuildReshape(Builder& build, Output x, const PartialShape& from, const Dims& to) {
  if (from == to) return x;
  if (const std::optional<Dims> constant = AsConstantShape(to)) return build.Reshape(x, *constant);
  if (const std::optional<Dims> axes = ExtraAxes(*from, to))
    return build.Op("Squeeze", {x}).SetInts("squeeze_dims", *axes);
  return build.Op("ExpandDims", {x, build.Int(ExtraAxes(to, *from)->front())});
}

std::vector<int64_t> PermutationOf(const Node& node) {
  const std::vector<int64_t> order = node.Is("Transpose") ? ConstantInts(node.input(1)) : std::vector<int64_t>();
  std::vector<int64_t> sorted = order;
  std::sort(sorted.begin(), sorted.end());
  for (size_t axis = 0; axis < sorted.size(); ++axis) {
    if (sorted[axis] != static_cast<int64_t>(axis)) return {};
  }
  return order;
}

}  // namespace graph_transforms
