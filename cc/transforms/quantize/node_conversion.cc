#include "cc/transforms/quantize/node_conversion.h"

#include <algorithm>

#include "cc/transforms/quantize/eight_bit.h"
#include "cc/transforms/quantize/stored_weights.h"

namespace graph_transforms {
namespace {

class Converter {
 public:
  Converter(Rewriter& rw, const NodePlan& plan, const std::vector<Form>& forms, std::optional<Range> fallback)
      : rw_(rw), plan_(plan), forms_(forms), fallback_(fallback), chosen_(ChooseNodes(rw.graph(), plan, forms)) {}

  void Convert(const PlannedNode& planned) {
    Node& node = *rw_.graph().FindById(planned.id);
    if (!planned.op) return ConvertFakeQuant(rw_, node);
    if (!chosen_[node]) return;
    const EightBitOp& op = *planned.op;
    // A layer that is read only in float need not round its 32-bit result at all.
    const bool ends_in_float =
        IsLayer(node) && (forms_[planned.layer] == Form::kCareful || (plan_.calibration && !HasEightBitReader(node)));
    StoreConstantOperands(node, ends_in_float);
    const std::optional<ScaledCodes> weights = ScaledWeightsOf(node);

    Node& kernel =
        rw_.AddNode(node, absl::StrCat(node.name(), "/eightbit"), op.op, KernelInputs(node, planned, weights));
    for (std::string_view key : op.copied_attrs) kernel.CopyAttr(node, key);
    for (std::string_view key : op.quint8_attrs) kernel.SetType(key, tensorflow::DT_QUINT8);
    if (!op.qint32_attr.empty()) kernel.SetType(op.qint32_attr, tensorflow::DT_QINT32);
    rw_.InheritControls(kernel, node);
    Quantized result = OutputsOf(kernel);
    if (planned.rank_if_empty_fails) result[0] = GuardAgainstEmpty(rw_, node, kernel, *planned.rank_if_empty_fails);

    const std::vector<Output> old_inputs = node.CopyInputs();
    if (weights || ends_in_float) {
      BecomeScaledResult(rw_, node, result, weights ? weights->scales : std::vector{1.0});
    } else {
      BecomeDequantize(rw_, node, op.qint32_attr.empty() ? result : Narrowed(node, result));
    }
    node.RemoveControlsIf([](Node&) { return true; });
    for (const Output& input : old_inputs) rw_.RemoveIfUnused(*input);
  }

 private:
  std::optional<Range> CalibratedRange(Output tensor) const {
    const std::optional<Calibrated> calibrated = plan_.calibration ? plan_.calibration->Of(tensor) : std::nullopt;
    return calibrated ? std::optional(calibrated->range) : std::nullopt;
  }

  bool HasEightBitReader(const Node& node) {
    const auto is_one = [&](const Use& use) {
      return !use.is_control() && chosen_[*use.reader] && !use.reader->Is(kFakeQuant);
    };
    return std::any_of(node.uses().begin(), node.uses().end(), is_one);
  }

  // Those that stay float constants are quantized when TensorFlow loads the graph, over one range.
  void StoreConstantOperands(Node& node, bool ends_in_float) {
    for (int slot = 0; slot < node.input_count(); ++slot) {
      Node* constant = IsQuantizedInput(node, slot) ? ConstBehind(node.input(slot)) : nullptr;
      const std::optional<FloatWeights> weights =
          constant && !constant->listed() ? MeasureWeights(*constant) : std::nullopt;
      if (!weights) continue;
      if (weights->layout && (ends_in_float || SomeChannelIsCoarse(*weights))) {
        StoreEncoded(rw_, *constant, EncodeWithChannelScales(*weights));
      } else if (plan_.calibration && (weights->layout || IsPrivateConstant(node.input(slot), node))) {
        StoreEncoded(rw_, *constant, EncodeWithOneRange(*weights));
      }
    }
  }

  Quantized CodesOf(Node& node, Output input) {
    if (const std::optional<Quantized> already = QuantizedSourceOf(IsWeights(input) ? OriginOf(input) : input)) {
      rw_.InheritConstantControls(node, input);
      return *already;
    }
    const std::string port = input.port > 0 ? absl::StrCat("__port__", input.port) : "";
    const std::string scope = absl::StrCat(node.name(), "_eightbit/", input->name(), port);
    if (const std::optional<Range> range = CalibratedRange(input)) return QuantizeOver(rw_, node, input, *range, scope);
    // Unless it reads a Const directly, oneDNN swaps QuantizeV2 for a kernel that shifts every weight the same way.
    if (input->Is("Identity") && ConstantOf(input)) {
      rw_.InheritConstantControls(node, input);
      input = OriginOf(input);
    }
    return QuantizeDynamically(rw_, node, input, scope);
  }

  std::vector<Output> KernelInputs(Node& node, const PlannedNode& planned, const std::optional<ScaledCodes>& weights) {
    const std::optional<int64_t> concat_axis = planned.concat_axis;
    std::vector<Output> inputs, bounds, later_bounds;
    if (concat_axis) {
      const Output axis = node.input(node.Is("Concat") ? 0 : node.input_count() - 1);
      const bool usable = ConstantOf(axis)->dtype() == tensorflow::DT_INT32 && ConstantInts(axis)[0] == *concat_axis;
      const Tensor value = Tensor::OfInts(tensorflow::DT_INT32, {}, {*concat_axis});
      inputs.push_back(usable ? axis : rw_.AddConst(node, absl::StrCat(node.name(), "/eightbit/axis"), value));
    }
    if (weights) rw_.InheritConstantControls(node, node.input(kWeightsSlot));
    for (int slot = 0; slot < node.input_count(); ++slot) {
      if (IsQuantizedInput(node, slot)) {
        const auto [codes, min, max] =
            weights && slot == kWeightsSlot ? weights->codes : CodesOf(node, node.input(slot));
        inputs.push_back(codes);
        bounds.push_back(min);
        // Concat takes all minima and then all maxima; the other kernels take them in pairs.
        (concat_axis ? later_bounds : bounds).push_back(max);
      } else if (!concat_axis) {
        inputs.push_back(node.input(slot));
      }
    }
    inputs.insert(inputs.end(), bounds.begin(), bounds.end());
    inputs.insert(inputs.end(), later_bounds.begin(), later_bounds.end());
    return inputs;
  }

  Quantized Narrowed(Node& node, const Quantized& wide) {
    const auto name = [&](std::string_view part) { return absl::StrCat(node.name(), "/eightbit/", part); };
    const auto constant = [&](std::string_view part, float value) -> Node& {
      Node& result = rw_.AddNode(node, name(part), "Const", {});
      result.SetValue(Tensor::Scalar(value));
      if (rw_.conditions().IsConditional({node, kControlPort})) result.AddControl(*wide[0]);
      return result;
    };
    // No levels are spent on values that a Relu is about to cut off.
    const std::optional<Use> use = node.listed() ? std::nullopt : node.SoleDataUse();
    const bool is_cut = use && use->reader->IsAnyOf({"Relu", "Relu6"}) && chosen_[*use->reader];
    const std::optional<Range> calibrated = CalibratedRange(is_cut ? *use->reader : node);
    if (const std::optional<Range> range = calibrated ? calibrated : fallback_) {
      Node& min = constant(calibrated ? "min" : "fallback_min", range->min);
      Node& max = constant(calibrated ? "max" : "fallback_max", range->max);
      return OutputsOf(AddRequantize(rw_, node, name("requantize"), wide, min, max));
    }
    // A measured range is empty for a result of zeros, and lacks zero for a negative one. Later kernels need both.
    Node& range =
        rw_.AddNode(node, name("requant_range"), "RequantizationRange", wide).SetType("Tinput", tensorflow::DT_QINT32);
    Node& max = rw_.AddNode(node, name("requant_max"), "Maximum", {{range, 1}, constant("least_max", kLeastMax)})
                    .SetType("T", tensorflow::DT_FLOAT);
    return OutputsOf(AddRequantize(rw_, node, name("requantize"), wide, range, max));
  }

  Rewriter& rw_;
  const NodePlan& plan_;
  const std::vector<Form>& forms_;
  const std::optional<Range> fallback_;
  NodeMap<bool> chosen_;
};

}  // namespace

void ConvertNodes(Rewriter& rw, const NodePlan& plan, const std::vector<Form>& forms, std::optional<Range> fallback) {
  Converter converter(rw, plan, forms, fallback);
  for (const PlannedNode& planned : plan.nodes) converter.Convert(planned);
}

}  // namespace graph_transforms
