// Convolutions that have a faster or shorter spelling.
#include <algorithm>

#include "cc/rewrite/layers.h"
#include "cc/rules/convolutions.h"
#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

// A Conv2D with one input channel to a group  =>  DepthwiseConv2dNative
void MakeDepthwise(Node& node, Rewriter& rw) {
  const Dims filter = rw.shapes().Of(node.input(kWeightsSlot)).value_or(Dims());
  const int64_t groups = filter.size() == 4 && filter[2] == 1 ? GroupsOf(node, rw).value_or(1) : 1;
  const std::optional<Convolution> conv = groups > 1 ? Convolution::At(node, rw.shapes()) : std::nullopt;
  if (!conv || filter[3] <= 0 || filter[3] % groups != 0) return;
  if (conv->strides[0] != conv->strides[1] || !AllOnes(node.attr("dilations")) ||
      node.attr("padding").s() == "EXPLICIT" || node.attr("T").type() != tensorflow::DT_FLOAT) {
    return rw.Decline(node, "the depthwise kernel does not take its strides, dilations, padding or type");
  }
  Builder build(rw, node);
  Node& weights = build.Reshape(node.input(kWeightsSlot), {filter[0], filter[1], groups, filter[3] / groups});
  rw.Replace(
      node,
      build.Op("DepthwiseConv2dNative", {node.input(0), weights}).CopyAttr(node, "strides").CopyAttr(node, "padding"));
}

// BiasAdd(grouped convolution)  =>  Add. TensorFlow would fuse the two, into a kernel that has no groups.
void KeepBiasApartFromGroups(Node& node, Rewriter& rw) {
  Output source = OriginOf(node.input(0));
  if (source->Is("Squeeze")) source = OriginOf(source->input(0));
  if (!source->Is("Conv2D") || node.attr("data_format").s() != "NHWC" || GroupsOf(*source, rw).value_or(1) == 1) return;
  rw.Replace(node, Builder(rw, node).Add(node.input(0), node.input(1)));
}

// Conv1D gives its input a height of 1.
bool AddsHeight(Node& node, Rewriter& rw) {
  if (!IsReshaping(node)) return false;
  const Dims from = rw.shapes().Symbolic(node.input(0)).value_or(Dims());
  return from.size() == 3 && rw.shapes().Symbolic(node) == Dims{from[0], 1, from[1], from[2]};
}

// The private node before a convolution, or before the change of shape that makes a Conv1D of it.
struct Source {
  Node* node = nullptr;
  bool one_dimensional = false;
};

Source SourceOf(const Node& conv, std::string_view op, Rewriter& rw) {
  Node *node = nullptr, *reshape = nullptr;
  const auto wanted = m::Once(m::As(&node, m::Op(op)));
  if (MatchOperand(conv.input(0), wanted)) return {node, false};
  const bool reshaped = MatchOperand(conv.input(0), m::Once(m::As(&reshape, m::Op(IsReshaping, wanted))));
  return reshaped && AddsHeight(*reshape, rw) ? Source{node, true} : Source{};
}

// What the convolution would read without its source.
Output InputBefore(const Source& source, Builder& build) {
  const Output x = source.node->input(0);
  return source.one_dimensional ? build.Op("ExpandDims", {x, build.Int(1)}) : x;
}

void TakeSizesBefore(const Source& source, Convolution& conv, Rewriter& rw) {
  const Dims dims = rw.shapes().Of(source.node->input(0)).value_or(Dims());
  conv.input = {-1, -1};
  if (dims.size() == (source.one_dimensional ? 3 : 4))
    conv.input = {source.one_dimensional ? 1 : dims[1], dims[dims.size() - 2]};
}

// Whether a kernel would take these as paddings or block sizes.
bool AreSizes(const std::vector<int64_t>& sizes, int64_t least) {
  constexpr int64_t kLargest = 1 << 20;
  return std::all_of(sizes.begin(), sizes.end(), [&](int64_t size) { return size >= least && size <= kLargest; });
}

// conv(Pad(x))  =>  conv(x) with padding
template <Rule::Target kTarget>
void PadInsideConvolution(Node& node, Rewriter& rw) {
  const Source pad = SourceOf(node, "Pad", rw);
  std::optional<Convolution> conv = pad.node ? Convolution::At(node, rw.shapes()) : std::nullopt;
  std::optional<Padding> padding = conv ? conv->CurrentPadding() : std::nullopt;
  if (!padding) return;
  std::vector<int64_t> sizes = ConstantInts(pad.node->input(1));
  if (pad.one_dimensional && sizes.size() == 6) sizes.insert(sizes.begin() + 2, 2, 0);
  if (sizes.size() != 8 || sizes[0] || sizes[1] || sizes[6] || sizes[7]) return;
  if (!AreSizes(sizes, 0)) return;
  for (int side = 0; side < 4; ++side) (*padding)[side] += sizes[2 + side];
  TakeSizesBefore(pad, *conv, rw);
  const std::optional<std::string_view> mode = conv->ModeFor(*padding);
  if (!mode) return rw.Decline(node, "the padding before it is neither VALID nor SAME");
  // OpenCV absorbs a Pad that is the same on opposite sides, but spends a layer on explicit padding.
  const bool even = (*padding)[0] == (*padding)[1] && (*padding)[2] == (*padding)[3];
  if (kTarget == Rule::kPortable && mode == "EXPLICIT" && even && !pad.one_dimensional) return;
  Builder build(rw, node);
  Node& padded = build.Copy(node, {InputBefore(pad, build), node.input(kWeightsSlot)});
  SetPadding(padded, *mode, *padding);
  rw.Replace(node, padded);
}

// BatchToSpaceND(conv(SpaceToBatchND(x)))  =>  conv(x) with dilations
template <bool kOneDimensional>
void Dilate(Node& node, Rewriter& rw) {
  Node* inner = nullptr;
  std::vector<int64_t> block, crops;
  const auto is_conv = m::Once(m::As(&inner, m::Op("Conv2D")));
  const auto with = [&](auto operand) {
    return Match(node, m::Op("BatchToSpaceND", operand, m::Ints(&block), m::Ints(&crops)));
  };
  if (kOneDimensional ? !with(m::Once(m::Op("Squeeze", is_conv))) : !with(is_conv)) return;
  const Source blocks = SourceOf(*inner, "SpaceToBatchND", rw);
  if (!blocks.node || blocks.one_dimensional != kOneDimensional || ConstantInts(blocks.node->input(1)) != block) return;
  std::optional<Convolution> conv = Convolution::At(*inner, rw.shapes());
  std::vector<int64_t> pads = ConstantInts(blocks.node->input(2));
  if (kOneDimensional) {
    const auto& squeezed = OriginOf(node.input(0))->attr("squeeze_dims").list().i();
    if (squeezed.size() != 1 || (squeezed[0] != 1 && squeezed[0] != -3)) return;
    block.insert(block.begin(), 1);
    for (std::vector<int64_t>* sizes : {&pads, &crops}) sizes->insert(sizes->begin(), 2, 0);
  }
  if (!conv || block.size() != 2 || pads.size() != 4 || crops.size() != 4 || inner->attr("padding").s() != "VALID" ||
      !AllOnes(inner->attr("strides")) || !AllOnes(inner->attr("dilations")) || GroupsOf(*inner, rw) != 1 ||
      !MayWrite(rw.graph(), Since::kDilations)) {
    return;
  }
  if (!AreSizes(block, 1) || !AreSizes(pads, 0) || !AreSizes(crops, 0)) return;
  Padding padding;
  for (int side = 0; side < 4; ++side) padding[side] = pads[side] - crops[side];
  conv->dilations = {block[0], block[1]};
  TakeSizesBefore(blocks, *conv, rw);
  const std::optional<std::string_view> mode = conv->ModeFor(padding);
  if (!mode) return rw.Decline(node, "its paddings and crops are not a padding that a convolution can have");
  Builder build(rw, node);
  Node& dilated = build.Copy(*inner, {InputBefore(blocks, build), inner->input(kWeightsSlot)});
  SetPadding(dilated.SetInts("dilations", {1, block[0], block[1], 1}), *mode, padding);
  rw.Replace(node, kOneDimensional ? build.Op("Squeeze", {dilated}).SetInts("squeeze_dims", {1}) : dilated);
}

// On a small image, the outer rows and columns of a filter may only ever meet padding.
void TrimFilter(Node& node, Rewriter& rw) {
  const Output weights = node.input(kWeightsSlot);
  if (node.attr("padding").s() == "VALID" || !ConstBehind(weights) || !IsPrivateConstant(weights, node)) return;
  std::optional<Convolution> conv = Convolution::At(node, rw.shapes());
  std::optional<Padding> padding = conv ? conv->CurrentPadding() : std::nullopt;
  if (!padding || conv->input[0] <= 0 || conv->input[1] <= 0 || !AllOnes(node.attr("dilations"))) return;
  const auto whole = conv->kernel;
  Dims first(4, 0);
  for (int axis : {0, 1}) {
    int64_t &before = (*padding)[2 * axis], &after = (*padding)[2 * axis + 1];
    const int64_t room = conv->input[axis] + before + after - whole[axis], stride = conv->strides[axis];
    if (room < 0) return;
    first[axis] = std::max<int64_t>(0, before - room / stride * stride);
    const int64_t end = std::min(whole[axis], before + conv->input[axis]);
    conv->kernel[axis] = end - first[axis];
    before -= first[axis];
    after -= whole[axis] - end;
  }
  if (conv->kernel == whole || conv->kernel[0] <= 0 || conv->kernel[1] <= 0) return;
  // Converters spend an op on explicit padding.
  const std::optional<std::string_view> mode = conv->ModeFor(*padding);
  if (!mode || mode == "EXPLICIT") return;
  Builder build(rw, node);
  Node& trimmed =
      build.Op("Slice", {weights, build.Ints(first), build.Ints({conv->kernel[0], conv->kernel[1], -1, -1})});
  Node& smaller = build.Copy(node, {node.input(0), trimmed});
  SetPadding(smaller, *mode, *padding);
  rw.Replace(node, smaller);
}

}  // namespace

Rules ConvolutionRules() {
  return {
      {"make_depthwise",
       {"Conv2D"},
       "Replaces a Conv2D with one channel to a group by the depthwise op.",
       MakeDepthwise},
      {"keep_bias_apart_from_groups",
       {"BiasAdd"},
       "Adds a grouped convolution's bias with Add, as TensorFlow would fuse a BiasAdd into a kernel that fails.",
       KeepBiasApartFromGroups},
      {"pad_inside_convolution",
       {"Conv2D", "DepthwiseConv2dNative"},
       "Moves zero padding into the convolution after it.",
       PadInsideConvolution<Rule::kPortable>},
      {"pad_evenly_inside_convolution",
       {"Conv2D"},
       "The same for padding that is equal on opposite sides of an image, but is not SAME.",
       PadInsideConvolution<Rule::kTensorFlow>,
       Rule::kEarly,
       Rule::kTensorFlow},
      {"dilate_1d_convolution",
       {"BatchToSpaceND"},
       "Replaces SpaceToBatchND and BatchToSpaceND around a 1-D convolution by its dilation.",
       Dilate<true>},
      // OpenCV reads the long form rightly, and ignores the attribute.
      {"dilate_2d_convolution",
       {"BatchToSpaceND"},
       "The same around a 2-D convolution.",
       Dilate<false>,
       Rule::kEarly,
       Rule::kTensorFlow},
      {"trim_filters",
       {"Conv2D", "DepthwiseConv2dNative"},
       "Drops the rows and columns of a filter that only ever meet padding.",
       TrimFilter,
       Rule::kLast},
  };
}

}  // namespace graph_transforms
