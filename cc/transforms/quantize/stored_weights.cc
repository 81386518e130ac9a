#include "cc/transforms/quantize/stored_weights.h"

#include <algorithm>
#include <cmath>

namespace graph_transforms {
namespace {

using tensorflow::DT_FLOAT;

// The constants of an encoding. Those that it lacks are null.
struct Parts {
  Output codes, min, max, scales;
};

void BecomeDecoded(Rewriter& rw, Node& node, const Parts& parts) {
  if (!parts.min.node) {
    rw.Become(node, "Cast", {parts.codes}).SetType("SrcT", *OutputType(parts.codes)).SetType("DstT", DT_FLOAT);
    return;
  }
  Node& floats = parts.scales.node ? rw.AddNode(node, absl::StrCat(node.name(), "_quantized_steps"), "NoOp", {}) : node;
  BecomeDequantize(rw, floats, {parts.codes, parts.min, parts.max});
  if (parts.scales.node) rw.Become(node, "Mul", {floats, parts.scales}).SetType("T", DT_FLOAT);
}

std::vector<Node*> LookupsIn(Node& table) {
  std::vector<Node*> lookups;
  for (std::vector<Node*> pending = {&table}; !pending.empty();) {
    const Node& node = *pending.back();
    pending.pop_back();
    for (const Use& use : node.uses()) {
      if (use.is_control() || use.slot != 0 || use.reader->fed()) continue;
      if (use.reader->Is("Identity")) pending.push_back(use.reader);
      if (LooksUpRows(*use.reader) && ConstBehind(use.reader->input(0))) lookups.push_back(use.reader);
    }
  }
  return lookups;
}

// Gather(decode(table), ids)  =>  decode(Gather(table, ids))
void DecodeAfterLookup(Rewriter& rw, Node& lookup, Parts parts) {
  const Output table = lookup.input(0);
  const auto look_up = [&](Output stored, std::string_view suffix) -> Node& {
    Node& rows = rw.AddNode(lookup, absl::StrCat(lookup.name(), suffix), lookup.op(), lookup.CopyInputs());
    rows.SetInput(0, stored);
    rows.CopyAllAttrs(lookup);
    rows.RemoveAttr(kColocationAttr);
    rw.InheritControls(rows, lookup);
    rw.InheritConstantControls(rows, table);
    return rows.SetType("Tparams", *OutputType(stored));
  };
  parts.codes = look_up(parts.codes, "_quantized_rows");
  if (parts.scales.node) parts.scales = look_up(parts.scales, "_quantized_row_scales");
  BecomeDecoded(rw, lookup, parts);
  rw.RemoveIfUnused(*table);
}

}  // namespace

Encoding EncodeWithOneRange(const FloatWeights& weights) {
  const Range range = WithZero(weights.overall());
  return {QuantizeChannels(weights.value, {}, {range}), range};
}

Encoding EncodeWithChannelScales(const FloatWeights& weights) {
  // The codes stand for whole numbers, so that all channels share one zero, as the eight-bit kernels need.
  constexpr Range kSteps = {-128, 127};
  std::vector<double> scales;
  std::vector<Range> ranges;
  for (const Range& range : weights.ranges) {
    const float scale = std::max(range.largest() / kSteps.max, std::numeric_limits<float>::min());
    scales.push_back(scale);
    ranges.push_back({kSteps.min * scale, kSteps.max * scale});
  }
  Dims dims(weights.value.dims().begin() + weights.layout->axis, weights.value.dims().end());
  std::fill(dims.begin() + weights.layout->axes, dims.end(), 1);
  return {QuantizeChannels(weights.value, weights.channels, ranges), kSteps, Tensor::OfFloats(DT_FLOAT, dims, scales)};
}

std::optional<Encoding> EncodeAsShortFloats(const FloatWeights& weights, DataType dtype) {
  const double largest = weights.overall().largest(), stored = Tensor::OfFloats(dtype, {}, {largest}).Floats().front();
  if (std::abs(stored - largest) > largest / 100) return std::nullopt;
  return Encoding{Narrow(weights.value, dtype)};
}

void StoreEncoded(Rewriter& rw, Node& constant, const Encoding& encoding) {
  const auto add = [&](std::string_view part, const Tensor& value) -> Output {
    return rw.AddConst(constant, absl::StrCat(constant.name(), "_quantized_", part), value);
  };
  Parts parts;
  parts.codes = add("const", encoding.codes);
  if (encoding.range) parts.min = add("min", Tensor::Scalar(encoding.range->min));
  if (encoding.range) parts.max = add("max", Tensor::Scalar(encoding.range->max));
  if (encoding.scales) parts.scales = add("scales", *encoding.scales);

  for (Node* lookup : LookupsIn(constant)) DecodeAfterLookup(rw, *lookup, parts);
  if (constant.removed()) return;
  BecomeDecoded(rw, constant, parts);
  // Its parts now wait for these.
  constant.RemoveControlsIf([](Node&) { return true; });
}

bool AppliesChannelScales(const Node& node) {
  const std::optional<Quantized> steps =
      node.Is("Mul") && !node.fed() ? QuantizedSourceOf(node.input(0)) : std::nullopt;
  return steps && IsScalar((*steps)[1], -128) && IsScalar((*steps)[2], 127);
}

bool IsWeights(Output tensor) {
  Output origin = OriginOf(tensor);
  if (AppliesChannelScales(*origin)) origin = origin->input(0);
  return ConstBehind(origin->Is("Dequantize") && !origin->fed() ? origin->input(0) : origin);
}

std::optional<ScaledCodes> ScaledWeightsOf(const Node& layer) {
  const std::optional<WeightLayout> layout = WeightLayoutOf(layer);
  if (!layout) return std::nullopt;
  const Node& origin = *OriginOf(layer.input(kWeightsSlot));
  const std::optional<Tensor> scales = AppliesChannelScales(origin) ? ConstantOf(origin.input(1)) : std::nullopt;
  if (!scales || scales->rank() != layout->rank - layout->axis || scales->size() != scales->dims()[0])
    return std::nullopt;
  return ScaledCodes{*QuantizedSourceOf(origin.input(0)), scales->Floats()};
}

bool NeedsChannelScales(const Node& layer) {
  Node* constant = ConstBehind(layer.input(kWeightsSlot));
  const std::optional<FloatWeights> weights = constant ? MeasureWeights(*constant) : std::nullopt;
  return weights ? SomeChannelIsCoarse(*weights) : ScaledWeightsOf(layer).has_value();
}

}  // namespace graph_transforms
