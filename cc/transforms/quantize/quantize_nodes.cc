#include "cc/passes/duplicates.h"
#include "cc/pipeline/registry.h"
#include "cc/transforms/quantize/eight_bit.h"
#include "cc/transforms/quantize/node_conversion.h"

namespace graph_transforms {
namespace {

using tensorflow::DT_FLOAT;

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
  rw.Apply({"QuantizeV2"}, [&](Node& node) { CancelRoundTrip(rw, node); });
  rw.Apply({kFakeQuant}, [&](Node& node) { HoistFakeQuant(rw, node); });

  const NodePlan plan = PlanNodes(context, rw);
  const auto convert = [&](Rewriter& target, const std::vector<Form>& forms) {
    // A graph that takes codes cannot be compared with the original, so the search's copies go without.
    for (Node* node : input_range && &target == &rw ? rw.graph().Nodes() : std::vector<Node*>()) {
      if (node->Is("Placeholder") && node->attr("dtype").type() == DT_FLOAT)
        QuantizePlaceholder(rw, *node, *input_range);
    }
    ConvertNodes(target, plan, forms, fallback);
  };
  QuantizeWithinLimit(context, rw, plan.layers, convert, "in float from its product on");
  MergeDuplicates(rw);
}

REGISTER_GRAPH_TRANSFORM("quantize_nodes", QuantizeNodes)
    .Help(
        "Replaces float32 Conv2D, MatMul, BiasAdd, Add, Mul, pooling, Relu, Concat, Reshape and ResizeBilinear by "
        "their eight-bit kernels, and FakeQuantWithMinMaxVars by real quantization. Ranges come from "
        "--calibration_inputs, or else are measured on each run. What those kernels cannot do stays in float.")
    .Takes(MaxErrorParameter())
    .Takes(Parameter::String("ignore_op", "An op type that stays in float.").Repeated())
    .Takes(Parameter::Float("input_min", "With `input_max`: float placeholders take quint8 codes over this range."))
    .Takes(Parameter::Float("input_max", "See `input_min`."))
    .Takes(Parameter::Float(
        "fallback_min",
        "With `fallback_max`: a fixed range for every 32-bit result, in place of one measured on each run."))
    .Takes(Parameter::Float("fallback_max", "See `fallback_min`."))
    .MakesNamesWith({"eightbit", "_hoisted", "_quantized_"})
    .Lossy();

}  // namespace
}  // namespace graph_transforms
