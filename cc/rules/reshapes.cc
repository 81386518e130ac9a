// Ops that change a tensor's shape, or nothing at all, and leave its elements in order.
#include <algorithm>

#include "cc/rules/reshaping.h"
#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

bool AllEqual(Output constant, int64_t number) {
  const std::vector<int64_t> values = ConstantInts(constant);
  return !values.empty() && std::all_of(values.begin(), values.end(), [&](int64_t value) { return value == number; });
}

// A Reshape, Pad, Tile or slice that gives the shape it was given  =>  its input
void RemoveIdleReshape(Node& node, Rewriter& rw) {
  const Output x = node.input(0);
  if (node.IsAnyOf({"Pad", "PadV2", "MirrorPad", "Tile"})) {
    if (AllEqual(node.input(1), node.Is("Tile"))) rw.Replace(node, x);
    return;
  }
  if (node.IsAnyOf({"ConcatV2", "AddN"})) {
    if (node.attr("N").i() == 1) rw.Replace(node, x);
    return;
  }
  if (node.Is("StridedSlice") && !AllEqual(node.input(3), 1)) return;
  const PartialShape shape = rw.shapes().Symbolic(x);
  if (shape && shape == rw.shapes().Symbolic(node)) rw.Replace(node, x);
}

// A Transpose that moves only axes of size 1 is a Reshape too.
bool OnlyReshapes(Node& node, Rewriter& rw) {
  if (!node.Is("Transpose")) return IsReshaping(node);
  std::vector<int64_t> order = PermutationOf(node);
  const PartialShape shape = rw.shapes().Of(node.input(0));
  if (order.empty() || !shape || shape->size() != order.size()) return false;
  order.erase(std::remove_if(order.begin(), order.end(), [&](int64_t axis) { return (*shape)[axis] == 1; }),
              order.end());
  return std::is_sorted(order.begin(), order.end());
}

// Whether a Reshape's result has the same shape whatever the shape of its input. With an empty input, -1 beside a 0
// is worked out from the input's other sizes.
bool StatesItsShape(Node& reshape, Rewriter& rw) {
  const std::optional<Tensor> constant = ConstantOf(reshape.input(1));
  const std::vector<int64_t> sizes = constant ? constant->Ints() : rw.shapes().PartialValue(reshape.input(1));
  const auto is_size = [&](int64_t size) { return rw.shapes().symbols().IsSize(size); };
  if (constant && std::count(sizes.begin(), sizes.end(), 0) == 0) return true;
  return !sizes.empty() && std::all_of(sizes.begin(), sizes.end(), is_size);
}

// Reshape(Reshape(x))  =>  Reshape(x), and likewise with ExpandDims and Squeeze
void MergeReshapes(Node& node, Rewriter& rw) {
  Node* inner = m::Producer(node.input(0), /*root=*/false);
  if (!inner || (!IsReshaping(*inner) && !inner->Is("Transpose")) || !OnlyReshapes(*inner, rw) ||
      !OnlyReshapes(node, rw))
    return;
  const Output x = inner->input(0);
  const PartialShape from = rw.shapes().Symbolic(x), to = rw.shapes().Symbolic(node);
  Builder build(rw, node);
  if (CanReshape(from, to)) return rw.Replace(node, BuildReshape(build, x, from, *to));
  if (node.Is("Reshape") && StatesItsShape(node, rw)) rw.Replace(node, build.Copy(node, {x, node.input(1)}));
}

// Reshape(Mean(x))  =>  Mean(x) with the other keep_dims, where that gives the shape
void ChooseKeepDims(Node& node, Rewriter& rw) {
  Node* reduction = nullptr;
  Output x;
  std::vector<int64_t> axes;
  if (!MatchOperand(node.input(0), m::Once(m::As(&reduction, m::Op(IsReduction, m::Any(&x), m::Ints(&axes)))))) return;
  const PartialShape shape = rw.shapes().Symbolic(x);
  if (!shape) return;
  const bool keep_dims = !reduction->attr("keep_dims").b();
  const int64_t rank = shape->size();
  Dims other;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const bool reduced =
        std::count(axes.begin(), axes.end(), axis) + std::count(axes.begin(), axes.end(), axis - rank) > 0;
    if (!reduced || keep_dims) other.push_back(reduced ? 1 : (*shape)[axis]);
  }
  if (rw.shapes().Symbolic(node) != other) return;
  rw.Replace(node, Builder(rw, node).Copy(*reduction, reduction->CopyInputs()).SetBool("keep_dims", keep_dims));
}

// Concat(a, Concat(b, c))  =>  Concat(a, b, c)
void MergeConcats(Node& node, Rewriter& rw) {
  constexpr size_t kMostInputs = 64;  // A long chain would otherwise take quadratic time.
  const auto axis_of = [](const Node& concat) { return ConstantInts(concat.input(concat.input_count() - 1)); };
  std::vector<Output> inputs;
  for (const Output& input : node.inputs()) {
    const bool nested = MatchOperand(input, m::Once(m::Op("ConcatV2"))) && input->Is("ConcatV2") &&
                        IsFloat(node.attr("T").type()) && axis_of(node).size() == 1 && axis_of(*input) == axis_of(node);
    if (nested) inputs.insert(inputs.end(), input->inputs().begin(), input->inputs().end() - 1);
    if (!nested) inputs.push_back(input);
  }
  if (inputs.size() > node.inputs().size() && inputs.size() <= kMostInputs)
    rw.Replace(node, Builder(rw, node).Op("ConcatV2", inputs));
}

}  // namespace

Rules ReshapeRules() {
  return {
      {"remove_idle_reshapes",
       {"Reshape", "Squeeze", "BroadcastTo", "Tile", "Pad", "PadV2", "MirrorPad", "Slice", "StridedSlice", "ConcatV2",
        "AddN"},
       "Removes a Reshape, Pad, Tile, slice or concatenation that changes nothing.",
       RemoveIdleReshape},
      {"merge_reshapes",
       {"Reshape", "ExpandDims", "Squeeze", "Transpose"},
       "Merges a run of Reshape, ExpandDims and Squeeze, and Transpose of axes of size 1.",
       MergeReshapes},
      {"choose_keep_dims",
       {"Reshape", "ExpandDims", "Squeeze"},
       "Replaces a change of shape after a reduction by its `keep_dims`.",
       ChooseKeepDims},
      {"merge_concats", {"ConcatV2"}, "Merges nested concatenations along one axis.", MergeConcats},
  };
}

}  // namespace graph_transforms
