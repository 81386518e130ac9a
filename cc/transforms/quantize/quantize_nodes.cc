#include <algorithm>

#include "cc/graph/order.h"
#include "cc/passes/duplicates.h"
#include "cc/pipeline/registry.h"
#include "cc/transforms/quantize/eight_bit.h"
#include "cc/transforms/quantize/eight_bit_ops.h"
#include "cc/transforms/quantize/sensitivity.h"
#include "cc/transforms/quantize/stored_weights.h"

namespace graph_transforms {
namespace {

using tensorflow::DT_FLOAT;

constexpr std::string_view kFakeQuant = "FakeQuantWithMinMaxVars";

std::optional<Range> RangeParameter(const TransformFuncContext& context, const std::string& prefix) {
  const std::string min = prefix + "_min", max = prefix + "_max";
  if (context.Has(min) != context.Has(max)) throw Invalid("give both '", min, "' and '", max, "', or neither");
  if (!context.Has(min)) return std::nullopt;
  if (context.Float(min) >= context.Float(max)) throw Invalid("'", min, "' must be less than '", max, "'");
  return Range{static_cast<float>(context.Float(min)), static_cast<float>(context.Float(max))};
}

void QuantizePlaceholder(Rewriter& rw, Node& placeholder, Range range) {
  const std::string scope = absl::StrCat(placeholder.name(), "_eightbit/");
  Node& dequantize = rw.graph().Add(scope + "dequantize", "Dequantize", rw.graph().After(placeholder));
  dequantize.SetDevice(placeholder.device());
  placeholder.MoveReaders([&](int) { return Output(dequantize); });
  placeholder.SetType("dtype", tensorflow::DT_QUINT8);
  Node& min = rw.AddConst(placeholder, scope + "min", Tensor::Scalar(range.min));
  BecomeDequantize(rw, dequantize,
                   {placeholder, min, rw.AddConst(placeholder, scope + "max", Tensor::Scalar(range.max))});
}

Quantized QuantizeInput(Rewriter& rw, Node& node, Output input) {
  if (const std::optional<Quantized> already = QuantizedSourceOf(input)) {
    rw.InheritControls(node, *input);
    return *already;
  }
  const std::string port = input.port > 0 ? absl::StrCat("__port__", input.port) : "";
  const std::string scope = absl::StrCat(node.name(), "_eightbit/", input->name(), port);
  // Unless it reads a Const directly, oneDNN swaps QuantizeV2 for a kernel that shifts every weight the same way.
  if (input->Is("Identity") && ConstantOf(input)) {
    rw.InheritConstantControls(node, input);
    input = OriginOf(input);
  }
  return QuantizeDynamically(rw, node, input, scope);
}

// The codes of a layer's weights, if these have or need a scale for each output channel; and those scales.
std::optional<std::pair<Quantized, std::vector<double>>> CodesWithScales(Rewriter& rw, Node& layer) {
  const std::optional<WeightLayout> layout = WeightLayoutOf(layer);
  if (!layout) return std::nullopt;
  Node& origin = *OriginOf(layer.input(kWeightsSlot));
  if (const std::optional<FloatWeights> weights = origin.fed() ? std::nullopt : MeasureWeights(origin)) {
    if (SomeChannelIsCoarse(*weights)) StoreEncoded(rw, origin, EncodeWithChannelScales(*weights));
  }
  const std::optional<Tensor> scales = AppliesChannelScales(origin) ? ConstantOf(origin.input(1)) : std::nullopt;
  if (!scales || scales->rank() != layout->rank - layout->axis || scales->size() != scales->dims()[0])
    return std::nullopt;
  rw.InheritConstantControls(layer, layer.input(kWeightsSlot));
  return std::pair(*QuantizedSourceOf(origin.input(0)), scales->Floats());
}

Quantized Narrowed(Rewriter& rw, Node& node, const Quantized& wide, const std::optional<Range>& fallback) {
  const auto name = [&](std::string_view part) { return absl::StrCat(node.name(), "/eightbit/", part); };
  const auto constant = [&](std::string_view part, float value) -> Node& {
    Node& result = rw.AddNode(node, name(part), "Const", {});
    result.SetValue(Tensor::Scalar(value));
    if (rw.conditions().IsConditional({node, kControlPort})) result.AddControl(*wide[0]);
    return result;
  };
  if (fallback) {
    Node& min = constant("fallback_min", fallback->min);
    return OutputsOf(AddRequantize(rw, node, name("requantize"), wide, min, constant("fallback_max", fallback->max)));
  }
  // A measured range is empty for a result of zeros, and lacks zero for a negative one. Later kernels need both.
  Node& range =
      rw.AddNode(node, name("requant_range"), "RequantizationRange", wide).SetType("Tinput", tensorflow::DT_QINT32);
  Node& max = rw.AddNode(node, name("requant_max"), "Maximum", {{range, 1}, constant("least_max", kLeastMax)})
                  .SetType("T", DT_FLOAT);
  return OutputsOf(AddRequantize(rw, node, name("requantize"), wide, range, max));
}

// What must be known about a node from the shapes of the float graph.
struct Plan {
  Node* node;
  const EightBitOp* op = nullptr;  // Null for a fake quantization.
  std::optional<int64_t> concat_axis = {};
  std::optional<int> rank_if_empty_fails = {};
};

void QuantizeNode(Rewriter& rw, const Plan& plan, const std::optional<Range>& fallback) {
  Node& node = *plan.node;
  const EightBitOp& op = *plan.op;
  const std::optional<int64_t> concat_axis = plan.concat_axis;
  const std::vector<Output> old_inputs = node.CopyInputs();
  const auto scaled = CodesWithScales(rw, node);
  std::vector<Output> inputs, bounds, later_bounds;
  if (concat_axis) {
    const Output axis = node.Is("Concat") ? old_inputs.front() : old_inputs.back();
    const bool usable = ConstantOf(axis)->dtype() == tensorflow::DT_INT32 && ConstantInts(axis)[0] == *concat_axis;
    const Tensor value = Tensor::OfInts(tensorflow::DT_INT32, {}, {*concat_axis});
    inputs.push_back(usable ? axis : rw.AddConst(node, absl::StrCat(node.name(), "/eightbit/axis"), value));
  }
  for (int slot = 0; slot < node.input_count(); ++slot) {
    if (IsQuantizedInput(node, slot)) {
      const auto [codes, min, max] =
          scaled && slot == kWeightsSlot ? scaled->first : QuantizeInput(rw, node, old_inputs[slot]);
      inputs.push_back(codes);
      bounds.push_back(min);
      // Concat takes all minima and then all maxima; the other kernels take them in pairs.
      (concat_axis ? later_bounds : bounds).push_back(max);
    } else if (!concat_axis) {
      inputs.push_back(old_inputs[slot]);
    }
  }
  inputs.insert(inputs.end(), bounds.begin(), bounds.end());
  inputs.insert(inputs.end(), later_bounds.begin(), later_bounds.end());

  Node& eight_bit = rw.AddNode(node, absl::StrCat(node.name(), "/eightbit"), op.op, inputs);
  for (std::string_view key : op.copied_attrs) eight_bit.CopyAttr(node, key);
  for (std::string_view key : op.quint8_attrs) eight_bit.SetType(key, tensorflow::DT_QUINT8);
  if (!op.qint32_attr.empty()) eight_bit.SetType(op.qint32_attr, tensorflow::DT_QINT32);
  rw.InheritControls(eight_bit, node);
  Quantized result = OutputsOf(eight_bit);
  if (plan.rank_if_empty_fails) result[0] = GuardAgainstEmpty(rw, node, eight_bit, *plan.rank_if_empty_fails);
  if (scaled) {
    BecomeScaledResult(rw, node, result, scaled->second);
  } else {
    BecomeDequantize(rw, node, op.qint32_attr.empty() ? result : Narrowed(rw, node, result, fallback));
  }
  node.RemoveControlsIf([](Node&) { return true; });
}

// QuantizeV2(Dequantize(q), its own measured range)  =>  q
void CancelRoundTrip(Rewriter& rw, Node& quantize) {
  const std::optional<Quantized> source = QuantizedSourceOf(quantize.input(0));
  const auto measures_source = [&](Output bound, std::string_view op) {
    return bound->Is(op) && (bound->input(0) == quantize.input(0) ||
                             (bound->input(0)->Is("Reshape") && bound->input(0)->input(0) == quantize.input(0)));
  };
  if (!source || quantize.listed() || quantize.attr("T").type() != tensorflow::DT_QUINT8 ||
      quantize.attr("mode").s() != "MIN_FIRST" || !measures_source(quantize.input(1), "Min") ||
      !measures_source(quantize.input(2), "Max")) {
    return;
  }
  rw.InheritControls(quantize, *quantize.input(0));
  rw.Become(quantize, "IdentityN", *source).SetTypes("T", {tensorflow::DT_QUINT8, DT_FLOAT, DT_FLOAT});
  rw.Bypass(quantize);
}

void QuantizeNodes(TransformFuncContext& context, Rewriter& rw) {
  const std::optional<Range> input_range = RangeParameter(context, "input"),
                             fallback = RangeParameter(context, "fallback");
  const std::vector<std::string> ignored = context.Strings("ignore_op");
  rw.Apply({"QuantizeV2"}, [&](Node& node) { CancelRoundTrip(rw, node); });
  rw.Apply({kFakeQuant}, [&](Node& node) { HoistFakeQuant(rw, node); });

  std::vector<Plan> plans;
  Shapes shapes(rw.graph());
  NodeMap<bool> needs_small_values = NodesThatNeedSmallValues(rw.graph()),
                holds_mask = NodesThatMayHoldMask(rw.graph());
  const auto why_not = [&](const Node& node) -> std::optional<std::string_view> {
    if (needs_small_values[node]) return "a logarithm, root or division would magnify its rounding";
    if (std::any_of(node.inputs().begin(), node.inputs().end(), [&](Output input) { return holds_mask[*input]; }))
      return "an operand may hold infinities or huge values, as a mask does";
    return WhyNotEightBit(node, shapes);
  };
  for (Node* node : TopologicalOrder(rw.graph())) {
    const EightBitOp* op = EightBitOpFor(*node);
    if (node->Is(kFakeQuant) && !node->fed()) plans.push_back({node});
    if (!op || node->fed() || std::count(ignored.begin(), ignored.end(), node->op()) > 0) continue;
    if (AppliesChannelScales(*node)) continue;
    if (const std::optional<std::string_view> why = why_not(*node)) {
      rw.Decline(*node, "it stays in float: ", *why);
    } else {
      plans.push_back({node, op, op->op == "QuantizedConcat" ? ConcatAxis(*node, shapes) : std::nullopt,
                       RankIfEmptyInputFails(*node, shapes)});
    }
  }

  for (Node* node : input_range ? rw.graph().Nodes() : std::vector<Node*>()) {
    if (node->Is("Placeholder") && node->attr("dtype").type() == DT_FLOAT) QuantizePlaceholder(rw, *node, *input_range);
  }
  for (const Plan& plan : plans) plan.op ? QuantizeNode(rw, plan, fallback) : ConvertFakeQuant(rw, *plan.node);
  MergeDuplicates(rw);
}

REGISTER_GRAPH_TRANSFORM("quantize_nodes", QuantizeNodes)
    .Help(
        "Replaces float32 Conv2D, MatMul, BiasAdd, Add, Mul, pooling, Relu, Concat, Reshape and ResizeBilinear by "
        "their "
        "eight-bit kernels, and FakeQuantWithMinMaxVars by real quantization. What those kernels cannot do stays in "
        "float. Follow it with strip_unused_nodes.")
    .Takes(Parameter::String("ignore_op", "An op type that stays in float.").Repeated())
    .Takes(Parameter::Float("input_min", "With `input_max`: float placeholders take quint8 codes over this range."))
    .Takes(Parameter::Float("input_max", "See `input_min`."))
    .Takes(Parameter::Float(
        "fallback_min",
        "With `fallback_max`: a fixed range for every 32-bit result, in place of one measured on each run."))
    .Takes(Parameter::Float("fallback_max", "See `fallback_min`."))
    .MakesNamesWith({"eightbit", "_hoisted"})
    .Lossy();

}  // namespace
}  // namespace graph_transforms
