#include <algorithm>
#include <cmath>

#include "cc/graph/order.h"
#include "cc/pipeline/accuracy.h"
#include "cc/rewrite/builder.h"
#include "cc/transforms/quantize/calibration.h"
#include "cc/transforms/quantize/eight_bit.h"
#include "cc/transforms/quantize/for_converters.h"
#include "cc/transforms/quantize/max_error.h"
#include "cc/transforms/quantize/sensitivity.h"
#include "cc/transforms/quantize/stored_weights.h"

namespace graph_transforms {
namespace {

using tensorflow::DT_FLOAT;

// The nodes that a converter makes one integer kernel of, such as a convolution with its bias and Relu. Only the
// operands of the first and the result of the last are rounded.
struct Kernel {
  int first, last;
  std::vector<int> slots;
};

// The slots of the float operands, if the op has an integer kernel with a range of its own for the result.
std::vector<int> OperandSlots(const Node& node) {
  if (node.fed() || node.attr("T").type() != DT_FLOAT || AppliesChannelScales(node)) return {};
  if (node.Is("Conv2DBackpropInput")) return {1, 2};
  if (IsAdd(node) || node.IsAnyOf({"BatchMatMul", "BatchMatMulV2", "BiasAdd", "Conv2D", "DepthwiseConv2dNative",
                                   "MatMul", "Mul", "Sub"}))
    return {0, 1};
  if (node.IsAnyOf({"LeakyRelu", "Mean", "Relu", "Relu6", "Sigmoid", "Softmax", "Tanh"})) return {0};
  std::vector<int> slots;
  for (int slot = 0; node.Is("ConcatV2") && slot + 1 < node.input_count(); ++slot) slots.push_back(slot);
  return slots;
}

// The integer kernels of these have one range for their results, whatever their inputs are.
std::optional<Range> FixedRangeOf(const Node& node) {
  if (node.IsAnyOf({"Sigmoid", "Softmax"})) return Range{0, 255.0 / 256};
  return node.Is("Tanh") ? std::optional(Range{-1, 127.0 / 128}) : std::nullopt;
}

// Whether the tensor has a range already, perhaps through ops whose integer kernels keep that of their input.
bool HasRange(Output tensor) {
  constexpr int kMostHops = 64;
  const auto keeps_range = [](const Node& node) {
    return !node.fed() && (IsReshaping(node) || node.IsAnyOf({"AvgPool", "Identity", "MaxPool", "Pad", "Transpose"}));
  };
  for (int hop = 0; hop < kMostHops && keeps_range(*tensor); ++hop) tensor = tensor->input(0);
  return IsFakeQuant(*tensor);
}

// The use of a result that no one else reads.
std::optional<Use> FusibleUse(const Node& node) {
  const std::optional<Use> use = node.listed() ? std::nullopt : node.SoleDataUse();
  return use && !use->reader->fed() ? use : std::nullopt;
}

// The node that adds a layer's bias, or null.
Node* BiasAfter(const Node& layer) {
  const std::optional<Use> use = WeightLayoutOf(layer) ? FusibleUse(layer) : std::nullopt;
  if (!use || !(IsAdd(*use->reader) || use->reader->Is("BiasAdd"))) return nullptr;
  const std::optional<Tensor> bias = ConstantOf(use->reader->input(1 - use->slot));
  return bias && (bias->rank() == 0 || bias->size() == bias->dims().back()) ? use->reader : nullptr;
}

Node& LastOfKernel(Node& first) {
  Node& biased = BiasAfter(first) ? *BiasAfter(first) : first;
  const std::optional<Use> use = WeightLayoutOf(first) || IsBinary(first) ? FusibleUse(biased) : std::nullopt;
  return use && use->reader->IsAnyOf({"Relu", "Relu6"}) ? *use->reader : biased;
}

std::vector<Kernel> FindKernels(Rewriter& rw) {
  Sensitivity sensitivity(rw.graph());
  std::vector<Kernel> kernels;
  NodeMap<bool> taken = PartsOfGelus(rw.graph());
  for (Node* first : TopologicalOrder(rw.graph())) {
    const std::vector<int> slots = OperandSlots(*first);
    if (slots.empty() || taken[*first]) continue;
    Node& last = LastOfKernel(*first);
    std::optional<std::string_view> why = sensitivity.WhyFloat(*first);
    for (Node* node = first; node != &last && !why; taken[*node] = true) {
      node = node->SoleDataUse()->reader;
      why = sensitivity.WhyFloat(*node);
    }
    for (int slot : slots) {
      if (IsWeights(first->input(slot)) && !ConstantOf(first->input(slot)))
        throw Invalid("the weights of '", first->name(),
                      "' are quantized already, in a form that converters do not take; start from the float model");
    }
    if (why) rw.Decline(*first, "it stays in float: ", *why);
    if (!why) kernels.push_back({first->id(), last.id(), slots});
  }
  return kernels;
}

// The tensors of a kernel that need calibration.
std::vector<Output> ActivationsOf(const Graph& graph, const Kernel& kernel) {
  std::vector<Output> tensors = {*graph.FindById(kernel.last)};
  for (int slot : kernel.slots) {
    const Output operand = graph.FindById(kernel.first)->input(slot);
    if (!ConstantOf(operand)) tensors.push_back(operand);
  }
  return tensors;
}

class Inserter {
 public:
  Inserter(Rewriter& rw, const Calibration& calibration, bool per_channel)
      : rw_(rw), calibration_(calibration), per_channel_(per_channel) {}

  void Insert(const Kernel& kernel) {
    Node &first = *rw_.graph().FindById(kernel.first), &last = *rw_.graph().FindById(kernel.last);
    if (Node* add = &first == &last ? nullptr : BiasAfter(first)) MakeBiasUneven(rw_, first, *add);
    for (int slot : kernel.slots) {
      const Output operand = first.input(slot);
      if (HasRange(operand)) continue;
      const std::optional<Tensor> value = ConstantOf(operand);
      if (value && value->size() > 0 && slot == kWeightsSlot && IsLayer(first)) {
        RoundWeights(first, *value);
      } else if (!value || value->size() > 0) {
        Node*& rounded = rounded_[{operand->id(), operand.port}];
        const Range range =
            value ? WithZeroOnLevel(WithZero(ChannelRanges(*value)->front())) : calibration_.Of(operand)->range;
        if (!rounded) rounded = &Round(NewNode(first, operand), operand, range);
        first.SetInput(slot, *rounded);
      }
    }
    const auto rounds_it = [](const Use& use) { return IsFakeQuant(*use.reader); };
    if (std::any_of(last.uses().begin(), last.uses().end(), rounds_it)) return;
    // The rounded result keeps the name, as it may be an output.
    const Range range = FixedRangeOf(last).value_or(calibration_.Of(last)->range);
    Node& unrounded = Builder(rw_, last).Copy(last, last.CopyInputs());
    rw_.InheritControls(unrounded, last);
    last.RemoveControlsIf([](Node&) { return true; });
    Round(last, unrounded, range);
  }

 private:
  Node& NewNode(Node& reader, Output operand) {
    return rw_.AddNode(reader, absl::StrCat(operand->name(), "/fake_quant"), "NoOp", {});
  }

  Node& Round(Node& node, Output tensor, std::string_view op, const Tensor& min, const Tensor& max) {
    return rw_.Become(node, op,
                      {tensor, rw_.AddConst(node, absl::StrCat(node.name(), "/min"), min),
                       rw_.AddConst(node, absl::StrCat(node.name(), "/max"), max)});
  }

  Node& Round(Node& node, Output tensor, Range range) {
    return Round(node, tensor, kFakeQuant, Tensor::Scalar(range.min), Tensor::Scalar(range.max));
  }

  // Integer kernels take weights from -127 to 127, with zero at 0.
  void RoundWeights(Node& layer, const Tensor& value) {
    const Output weights = layer.input(kWeightsSlot);
    const std::optional<WeightLayout> layout = WeightLayoutOf(layer);
    // TensorFlow Lite's converter fails on the others, as it has to transpose their weights.
    const bool per_channel = per_channel_ && layer.IsAnyOf({"Conv2D", "DepthwiseConv2dNative"}) && value.rank() == 4;
    const Channels channels = per_channel ? Channels::Along(value.dims(), layout->axis, layout->axes) : Channels();
    std::vector<double> mins, maxes;
    const std::vector<Range> ranges = *ChannelRanges(value, channels);
    float largest = 0;
    for (const Range& range : ranges) largest = std::max(largest, range.largest());
    for (const Range& range : ranges) {
      // A bias is stored in 32 bits at the scale of its channel, so a channel that is all but dead must not set that.
      constexpr float kSmallestShare = 1e-4;
      maxes.push_back(largest > 0 ? std::max(range.largest(), largest * kSmallestShare) : 1);
      mins.push_back(-maxes.back());
    }
    Node& rounded = NewNode(layer, weights);
    layer.SetInput(kWeightsSlot, rounded);
    if (!per_channel) {
      // tf2onnx would fold a FakeQuant of a constant into floats. This op has a level -128, which no weight uses.
      Round(rounded, weights, "QuantizeAndDequantizeV2", Tensor::Scalar(mins[0] * 128 / 127), Tensor::Scalar(maxes[0]))
          .SetType("T", DT_FLOAT)
          .SetBool("range_given", true);
      return;
    }
    // The op takes the last axis for the channels, of which a depthwise filter has two.
    Builder build(rw_, layer);
    const Dims& dims = value.dims();
    const Output flat = layout->axes > 1 ? build.Reshape(weights, {dims[0], dims[1], 1, channels.count}) : weights;
    Round(rounded, flat, "FakeQuantWithMinMaxVarsPerChannel", Tensor::OfFloats(DT_FLOAT, {channels.count}, mins),
          Tensor::OfFloats(DT_FLOAT, {channels.count}, maxes))
        .SetBool("narrow_range", true);
    if (layout->axes > 1) layer.SetInput(kWeightsSlot, build.Reshape(rounded, dims));
  }

  Rewriter& rw_;
  const Calibration& calibration_;
  const bool per_channel_;
  std::map<std::pair<int, int>, Node*> rounded_;  // By the id and port of an operand.
};

void FakeQuantize(TransformFuncContext& context, Rewriter& rw) {
  if (!context.accuracy().has_calibration_inputs())
    throw Invalid("it takes its ranges from real inputs; give them with --calibration_inputs");
  const Graph& graph = rw.graph();
  const std::vector<Kernel> found = FindKernels(rw);
  std::vector<Output> tensors;
  for (const Kernel& kernel : found) {
    for (const Output& tensor : ActivationsOf(graph, kernel)) tensors.push_back(tensor);
  }
  const Calibration calibration(context, rw, tensors);

  std::vector<Kernel> kernels;
  std::vector<Layer> layers;
  for (const Kernel& kernel : found) {
    const Node& first = *graph.FindById(kernel.first);
    double error = 0;
    bool watched = true;
    for (const Output& tensor : ActivationsOf(graph, kernel)) {
      watched &= calibration.Of(tensor).has_value();
      if (watched) error = std::max(error, calibration.Of(tensor)->error);
    }
    if (!watched || !std::isfinite(error)) {
      rw.Decline(
          first, "it stays in float: ",
          watched ? kNotFiniteOnCalibration : "it is in a loop or branch, or the calibration inputs do not reach it");
      continue;
    }
    const std::optional<Tensor> weights = IsLayer(first) ? ConstantOf(first.input(kWeightsSlot)) : std::nullopt;
    const int64_t size = weights ? weights->size() : 0;
    kernels.push_back(kernel);
    layers.push_back({&first, error, size, std::nullopt, 4 * size});
  }
  if (const std::vector<Node*> nodes = graph.Nodes();
      std::any_of(nodes.begin(), nodes.end(), [](Node* node) { return IsFusedBatchNorm(*node); }))
    context.report().warnings.push_back(
        "a batch norm that is not folded stays in float; put optimize_for_inference before fake_quantize");

  QuantizeWithinLimit(context, rw, layers, [&](Rewriter& target, const std::vector<Form>& forms) {
    Inserter inserter(target, calibration, context.Bool("per_channel"));
    for (size_t i = 0; i < kernels.size(); ++i) {
      if (forms[i] != Form::kFloat) inserter.Insert(kernels[i]);
    }
  });
}

REGISTER_GRAPH_TRANSFORM("fake_quantize", FakeQuantize)
    .Help(
        "Rounds weights and activations with FakeQuant ops, over ranges from --calibration_inputs. The graph still "
        "computes in float, and TensorFlow Lite's converter turns it into integer kernels.")
    .Takes(Parameter::Bool("per_channel",
                           "Gives each output channel of a convolution its own range. tf2onnx needs `false`.")
               .Default("true"))
    .Takes(MaxErrorParameter())
    .MakesNamesWith({"/fake_quant"})
    .Lossy();

}  // namespace
}  // namespace graph_transforms
