#include <algorithm>
#include <cmath>

#include "cc/pipeline/registry.h"
#include "cc/rewrite/layers.h"
#include "cc/transforms/quantize/float_weights.h"

namespace graph_transforms {
namespace {

using tensorflow::DT_FLOAT;

// With fewer levels than this for some channel, `auto` gives each channel its own range.
constexpr double kFewestLevels = 32;

// The layout of the constant, if all that read it use it as weights in the same way.
std::optional<WeightLayout> LayoutAsWeights(const Node& constant, const Dims& dims) {
  std::optional<WeightLayout> common;
  for (std::vector<const Node*> pending = {&constant}; !pending.empty();) {
    const Node& node = *pending.back();
    pending.pop_back();
    for (const Use& use : node.uses()) {
      if (use.is_control()) continue;
      if (use.slot == 0 && use.reader->IsAnyOf({"Identity", "Enter", "Switch"})) {
        pending.push_back(use.reader);
        continue;
      }
      const std::optional<WeightLayout> layout = WeightLayoutOf(*use.reader);
      if (!layout || use.slot != kWeightsSlot || layout->rank != static_cast<int>(dims.size())) return std::nullopt;
      if (common && (common->axis != layout->axis || common->axes != layout->axes)) return std::nullopt;
      common = layout;
    }
  }
  return common;
}

// Widened so that zero is in it, and so that it is never empty.
Range Storable(Range range) {
  if (range.min == 0 && range.max == 0) return {0, 1};
  return {std::min(range.min, 0.0f), std::max(range.max, std::numeric_limits<float>::min())};
}

bool SomeChannelIsCoarse(const FloatWeights& weights) {
  const Range all = Storable(weights.overall());
  return std::any_of(weights.ranges.begin(), weights.ranges.end(), [&](Range range) {
    if (range.min == 0 && range.max == 0) return false;
    range = Storable(range);
    return 255.0 * (range.max - range.min) / (all.max - all.min) < kFewestLevels;
  });
}

std::vector<Output> AddParts(Rewriter& rw, Node& node, const Tensor& codes, const Tensor& min, const Tensor& max) {
  const auto add = [&](std::string_view part, const Tensor& value) -> Output {
    return rw.AddConst(node, absl::StrCat(node.name(), "_quantized_", part), value);
  };
  return {add("const", codes), add("min", min), add("max", max)};
}

void StoreWithOneRange(Rewriter& rw, const FloatWeights& weights) {
  const Range range = Storable(weights.overall());
  const auto parts = AddParts(rw, *weights.node, QuantizeChannels(weights.value, {}, {range}),
                              Tensor::Scalar(range.min), Tensor::Scalar(range.max));
  rw.Become(*weights.node, "Dequantize", parts).SetType("T", tensorflow::DT_QUINT8).SetString("mode", "MIN_FIRST");
}

// Dequantize has MIN_FIRST only for a single range. MIN_COMBINED is the same once zero falls on a level.
void StoreWithChannelRanges(Rewriter& rw, const FloatWeights& weights, const WeightLayout& layout) {
  Node& node = *weights.node;
  std::vector<Range> ranges;
  std::vector<double> mins, maxes;
  for (const Range& measured : weights.ranges) {
    const Range range = ranges.emplace_back(Storable(measured));
    const double scale = 255.0 / (range.max - range.min), lowest = std::round(range.min * scale);
    mins.push_back(lowest / scale);
    maxes.push_back((lowest + 255) / scale);
  }
  // The channels of a depthwise filter with a multiplier span two axes, which are stored as one.
  const Dims& dims = weights.value.dims();
  const bool flattened = layout.axes > 1 && dims.back() > 1;
  const Dims stored_dims = flattened ? Dims{dims[0], dims[1], weights.channels.count} : dims;
  const Tensor codes(tensorflow::DT_QUINT8, stored_dims,
                     QuantizeChannels(weights.value, weights.channels, ranges).bytes());
  const auto parts = AddParts(rw, node, codes, Tensor::OfFloats(DT_FLOAT, {weights.channels.count}, mins),
                              Tensor::OfFloats(DT_FLOAT, {weights.channels.count}, maxes));
  Node& dequantize = flattened ? rw.AddNode(node, absl::StrCat(node.name(), "_quantized_flat"), "Dequantize", parts)
                               : rw.Become(node, "Dequantize", parts);
  dequantize.SetType("T", tensorflow::DT_QUINT8).SetString("mode", "MIN_COMBINED").SetInt("axis", layout.axis);
  if (!flattened) return;
  Node& shape =
      rw.AddConst(node, absl::StrCat(node.name(), "_quantized_shape"), Tensor::OfInts(tensorflow::DT_INT32, {4}, dims));
  rw.Become(node, "Reshape", {dequantize, shape}).SetType("T", DT_FLOAT).SetType("Tshape", tensorflow::DT_INT32);
}

void StoreNarrowed(Rewriter& rw, const FloatWeights& weights, DataType dtype) {
  Node& node = *weights.node;
  const Range range = weights.overall();
  const double largest = std::max(-range.min, range.max),
               stored = Tensor::OfFloats(dtype, {}, {largest}).Floats().front();
  if (!std::isfinite(stored)) return rw.Decline(node, "it would overflow ", TypeName(dtype));
  if (std::abs(stored - largest) > largest / 100)
    return rw.Decline(node, "its values are too small for ", TypeName(dtype));
  Node& narrow = rw.AddConst(node, absl::StrCat(node.name(), "_quantized_const"), Narrow(weights.value, dtype));
  rw.Become(node, "Cast", {narrow}).SetType("SrcT", dtype).SetType("DstT", DT_FLOAT);
}

void QuantizeWeights(TransformFuncContext& context, Rewriter& rw) {
  const DataType dtype = *TypeNamed(context.String("dtype"));
  const std::string per_channel = context.String("per_channel");
  const bool always = per_channel == "true" || per_channel == "1";
  const bool may_split = dtype == tensorflow::DT_QUINT8 && (always || per_channel == "auto");
  const auto channels_of = [&](Node& node, const Dims& dims) {
    const std::optional<WeightLayout> layout = may_split ? LayoutAsWeights(node, dims) : std::nullopt;
    return layout ? Channels::Along(dims, layout->axis, layout->axes) : Channels();
  };
  for (const FloatWeights& weights : MeasureFloatWeights(rw, context.Int("minimum_size"), channels_of)) {
    Node& node = *weights.node;
    if (dtype != tensorflow::DT_QUINT8) {
      StoreNarrowed(rw, weights, dtype);
    } else if (weights.channels.count == 1 || !(always || SomeChannelIsCoarse(weights))) {
      StoreWithOneRange(rw, weights);
    } else if (!always && weights.value.size() < 3 * weights.channels.count) {
      rw.Decline(node, "it needs a range for each channel, and those would take more room than is saved");
    } else {
      StoreWithChannelRanges(rw, weights, *LayoutAsWeights(node, weights.value.dims()));
    }
    // Its parts now wait for these.
    if (!node.Is("Const")) node.RemoveControlsIf([](Node&) { return true; });
  }
}

REGISTER_GRAPH_TRANSFORM("quantize_weights", QuantizeWeights)
    .Help(
        "Stores large float32 constants in eight bits behind a Dequantize, for a file a quarter the size. The "
        "arithmetic stays in float. Tensors that hold an infinity or a NaN are left alone.")
    .Takes(Parameter::Int("minimum_size", "Constants with fewer elements stay as they are.").Default("1024"))
    .Takes(Parameter::String("per_channel",
                             "Gives each output channel of a layer's weights its own range. `auto` does so where one "
                             "range would leave some channel fewer than 32 levels.")
               .OneOf({"auto", "true", "false", "1", "0"})
               .Default("auto"))
    .Takes(Parameter::String("dtype", "The stored type. The 16-bit floats go behind a Cast.")
               .OneOf({"quint8", "float16", "bfloat16"})
               .Default("quint8"))
    .MakesNamesWith({"_quantized_"})
    .Lossy();

}  // namespace
}  // namespace graph_transforms
