// Slices that together cut a tensor into equal parts, as a GRU's gates do.
#include <algorithm>

#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

struct Columns {
  int64_t begin, end;
};

// For x[:, begin:end] and the like, on the last axis of a tensor of this shape.
std::optional<Columns> ColumnsTakenBy(const Node& node, const Dims& shape) {
  if (!node.Is("StridedSlice") || node.fed()) return std::nullopt;
  const std::vector<int64_t> begin = ConstantInts(node.input(1)), end = ConstantInts(node.input(2));
  const size_t rank = shape.size(), last = rank - 1;
  if (begin.size() != rank || end.size() != rank || ConstantInts(node.input(3)) != std::vector<int64_t>(rank, 1)) {
    return std::nullopt;
  }
  for (std::string_view mask : {"ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}) {
    if (node.attr(mask).i() != 0) return std::nullopt;
  }
  const auto is_open = [&](std::string_view mask, size_t axis) { return node.attr(mask).i() >> axis & 1; };
  for (size_t axis = 0; axis < last; ++axis) {
    if (!is_open("begin_mask", axis) || !is_open("end_mask", axis)) return std::nullopt;
  }
  return Columns{is_open("begin_mask", last) ? 0 : begin[last], is_open("end_mask", last) ? shape[last] : end[last]};
}

// x[:, :n], x[:, n:2n], x[:, 2n:]  =>  Split(x)
void MergeSlices(Node& first, Rewriter& rw) {
  constexpr size_t kMostAxes = 8;
  const Output x = first.input(0);
  if (x->uses().size() < 2 || !IsFloat(first.attr("T").type())) return;
  const PartialShape shape = rw.shapes().Of(x);
  if (!shape || shape->empty() || shape->size() > kMostAxes) return;
  const std::optional<Columns> start = ColumnsTakenBy(first, *shape);
  if (!start || start->begin != 0 || start->end <= 0 || start->end >= shape->back()) return;
  const int64_t width = start->end;
  if (shape->back() % width != 0 || static_cast<size_t>(shape->back() / width) > x->uses().size()) return;

  std::vector<Node*> parts(shape->back() / width);
  for (const Use& use : x->uses()) {
    const std::optional<Columns> columns =
        use.port == x.port && use.slot == 0 ? ColumnsTakenBy(*use.reader, *shape) : std::nullopt;
    if (!columns || columns->begin < 0 || columns->begin >= shape->back() || columns->begin % width != 0) continue;
    // Each part must be in the same branch as x, where the Split will be.
    const bool same_branch = rw.conditions().Of(*use.reader) == rw.conditions().Of(x);
    if (columns->end == columns->begin + width && same_branch) parts[columns->begin / width] = use.reader;
  }
  if (std::count(parts.begin(), parts.end(), nullptr) > 0) return;
  Builder build(rw, *parts.front());
  Node& split = build.Op("Split", {build.Int(shape->size() - 1), x}).SetInt("num_split", parts.size());
  for (size_t port = 0; port < parts.size(); ++port) rw.Replace(*parts[port], Output(split, port));
}

}  // namespace

Rules SliceRules() {
  return {{"merge_slices",
           {"StridedSlice"},
           "Replaces slices that cut the last axis into equal parts by one Split.",
           MergeSlices,
           Rule::kLate}};
}

}  // namespace graph_transforms
