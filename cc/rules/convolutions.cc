#include "cc/rules/convolutions.h"

#include "cc/rewrite/builder.h"
#include "cc/rewrite/layers.h"

namespace graph_transforms {
namespace {

// The depth of an NHWC tensor, if the nodes just before it show it. That spares the loading of shape functions.
std::optional<int64_t> DepthAtAGlance(Output tensor) {
  constexpr int kMostHops = 16;
  for (int hop = 0; hop < kMostHops && tensor.port == 0; ++hop) {
    const Node& node = *tensor;
    if (IsPlaceholder(node)) {
      const PartialShape shape = ShapeOf(node.attr("shape").shape());
      return shape && !shape->empty() && shape->back() > 0 ? std::optional(shape->back()) : std::nullopt;
    }
    const std::string& format = node.attr("data_format").s();
    if (node.fed() || (!format.empty() && format != "NHWC")) break;
    if (node.IsAnyOf({"Conv2D", "DepthwiseConv2dNative", "BiasAdd"})) {
      const Dims dims = ConstantOf(node.input(1)).value_or(Tensor::Scalar(0)).dims();
      if (dims.empty()) break;
      return node.Is("DepthwiseConv2dNative") && dims.size() == 4 ? dims[2] * dims[3] : dims.back();
    }
    if (IsBinary(node)) {
      // Either operand will do. In a residual net the first is a long chain of sums, so the second is tried.
      const std::optional<Tensor> constant = ConstantOf(node.input(1));
      if (constant && constant->rank() > 0 && constant->dims().back() > 1) return constant->dims().back();
      tensor = node.input(constant ? 0 : 1);
      continue;
    }
    if (!IsUnary(node) && !IsFusedBatchNorm(node) && !node.IsAnyOf({"Identity", "AvgPool"})) break;
    tensor = node.input(0);
  }
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> GroupsOf(const Node& conv, Rewriter& rw) {
  const std::optional<Tensor> weights = ConstantOf(conv.input(kWeightsSlot));
  const PartialShape filter = weights ? weights->dims() : rw.shapes().Of(conv.input(kWeightsSlot));
  if (!filter || filter->size() != 4 || (*filter)[2] <= 0) return std::nullopt;
  const bool channels_last = conv.attr("data_format").s() == "NHWC";
  // A depth of 1 may have been broadcast on the way.
  if (const auto depth = channels_last ? DepthAtAGlance(conv.input(0)) : std::nullopt; depth > 1)
    return *depth / (*filter)[2];
  const PartialShape input = rw.shapes().Of(conv.input(0));
  if (!input || input->size() != 4 || (*input)[channels_last ? 3 : 1] <= 0) return std::nullopt;
  return (*input)[channels_last ? 3 : 1] / (*filter)[2];
}

std::optional<Convolution> Convolution::At(const Node& node, Shapes& shapes) {
  constexpr int64_t kLargest = 1 << 20;
  if (!node.IsAnyOf({"Conv2D", "DepthwiseConv2dNative"}) || node.attr("data_format").s() != "NHWC") return std::nullopt;
  const auto &strides = node.attr("strides").list().i(), &dilations = node.attr("dilations").list().i();
  const Dims input = shapes.Of(node.input(0)).value_or(Dims(4, -1)),
             filter = shapes.Of(node.input(kWeightsSlot)).value_or(Dims());
  if (strides.size() != 4 || dilations.size() != 4 || input.size() != 4 || filter.size() != 4) return std::nullopt;
  // The depthwise kernel ignores its dilations.
  if (!node.Is("Conv2D") && !AllOnes(node.attr("dilations"))) return std::nullopt;
  for (int64_t number : {filter[0], filter[1], strides[1], strides[2], dilations[1], dilations[2]}) {
    if (number < 1 || number > kLargest) return std::nullopt;
  }
  return Convolution{
      &node, {input[1], input[2]}, {filter[0], filter[1]}, {strides[1], strides[2]}, {dilations[1], dilations[2]}};
}

std::optional<Padding> Convolution::SamePadding() const {
  Padding padding;
  for (int axis : {0, 1}) {
    const int64_t reach = (kernel[axis] - 1) * dilations[axis];
    if (input[axis] <= 0 && strides[axis] > 1 && reach > 0) return std::nullopt;
    const int64_t total = std::max<int64_t>(0, reach - (std::max<int64_t>(input[axis], 1) - 1) % strides[axis]);
    padding[2 * axis] = total / 2;
    padding[2 * axis + 1] = total - total / 2;
  }
  return padding;
}

std::optional<Padding> Convolution::CurrentPadding() const {
  const std::string& mode = node->attr("padding").s();
  if (mode != "EXPLICIT") return mode == "SAME" ? SamePadding() : Padding{};
  const auto& sizes = node->attr("explicit_paddings").list().i();
  return sizes.size() == 8 ? std::optional(Padding{sizes[2], sizes[3], sizes[4], sizes[5]}) : std::nullopt;
}

std::optional<std::string_view> Convolution::ModeFor(const Padding& padding) const {
  if (padding == Padding{}) return "VALID";
  if (padding == SamePadding()) return "SAME";
  if (*std::min_element(padding.begin(), padding.end()) < 0) return std::nullopt;
  // Converters lack it for the depthwise op.
  return node->Is("Conv2D") && MayWrite(node->graph(), Since::kExplicitPadding) ? std::optional("EXPLICIT")
                                                                                : std::nullopt;
}

void SetPadding(Node& conv, std::string_view mode, const Padding& padding) {
  conv.SetString("padding", mode).RemoveAttr("explicit_paddings");
  if (mode == "EXPLICIT")
    conv.SetInts("explicit_paddings", {0, 0, padding[0], padding[1], padding[2], padding[3], 0, 0});
}

std::optional<std::string_view> WhyNotPlainConvolution(const Node& conv, Shapes& shapes) {
  if (conv.attr("data_format").s() != "NHWC") return "its data_format is not NHWC";
  if (conv.attr("padding").s() == "EXPLICIT") return "it has explicit padding";
  if (!AllOnes(conv.attr("dilations"))) return "it is dilated";
  const PartialShape input = shapes.Of(conv.input(0)), filter = shapes.Of(conv.input(kWeightsSlot));
  if (!input || !filter || input->size() != 4 || filter->size() != 4 || input->back() < 0 || (*filter)[2] < 0) {
    return "the depth of its input is not known, so it may be a grouped convolution; give the graph's input a shape";
  }
  if (input->back() != (*filter)[2]) return "it is a grouped convolution";
  return std::nullopt;
}

}  // namespace graph_transforms
