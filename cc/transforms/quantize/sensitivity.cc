#include "cc/transforms/quantize/sensitivity.h"

#include <algorithm>

#include "cc/graph/order.h"
#include "cc/rewrite/layers.h"
#include "cc/rewrite/rewriter.h"
#include "cc/transforms/quantize/float_weights.h"

namespace graph_transforms {
namespace {

// Whether a value that is tiny or huge on the way in may still be so on the way out.
bool KeepsExtremes(const Node& node) {
  const bool moves =
      IsReshaping(node) || IsControlFlow(node) ||
      node.IsAnyOf({"BroadcastTo", "Cast",         "Concat",       "ConcatV2",  "Dequantize",     "Fill",
                    "Gather",      "GatherV2",     "Identity",     "IdentityN", "MatrixBandPart", "Pack",
                    "Pad",         "PadV2",        "Select",       "SelectV2",  "Slice",          "Split",
                    "SplitV",      "StopGradient", "StridedSlice", "Tile",      "Transpose",      "Unpack"});
  return moves || IsAdd(node) ||
         node.IsAnyOf({"Abs", "AvgPool", "BiasAdd", "Complex", "ComplexAbs", "Div", "MaxPool", "Maximum", "Minimum",
                       "Mul", "Neg", "Pow", "RealDiv", "Relu", "Sqrt", "Square", "SquaredDifference", "Sub"});
}

// Marks the nodes, and goes on to the inputs of each for which `look_behind` holds.
void MarkBackwards(std::vector<Node*> pending, absl::FunctionRef<bool(Node&)> look_behind, NodeMap<bool>& marked) {
  while (!pending.empty()) {
    Node& node = *pending.back();
    pending.pop_back();
    if (std::exchange(marked[node], true) || node.fed() || !look_behind(node)) continue;
    for (const Output& input : node.inputs()) pending.push_back(input.node);
  }
}

// The range of a float32 constant that has elements, all of them finite.
std::optional<Range> RangeOfConstant(Output tensor) {
  const std::optional<Tensor> value = ConstantOf(tensor);
  if (!value || value->dtype() != tensorflow::DT_FLOAT || value->size() == 0) return std::nullopt;
  const std::optional<std::vector<Range>> ranges = ChannelRanges(*value);
  return ranges ? std::optional(ranges->front()) : std::nullopt;
}

// As in log(1 + x), which does not magnify the error of a small x.
bool AddsLargeOffset(const Node& node) {
  return IsAdd(node) && std::any_of(node.inputs().begin(), node.inputs().end(),
                                    [](Output input) { return ConstantFloat(input).value_or(0) >= 0.5; });
}

// As a mel filter bank does: a sum of small values is small.
bool OnlyAddsUp(const Node& node) {
  if (!IsLayer(node)) return node.IsAnyOf({"Sum", "Mean"});
  const std::optional<Range> weights = RangeOfConstant(node.input(kWeightsSlot));
  return weights && weights->min >= 0;
}

bool LooksLikeMask(Node& constant) {
  // Masks are made of -1e4, -1e9, the lowest float or an infinity.
  constexpr float kSmallestMask = 1e4;
  const std::optional<Tensor> value = constant.value();
  if (!value || value->dtype() != tensorflow::DT_FLOAT || value->size() == 0) return false;
  const std::optional<FloatWeights> weights = MeasureWeights(constant);
  if (!weights || LosesSmallValues(*weights)) return true;
  return !weights->layout && weights->overall().largest() >= kSmallestMask;
}

NodeMap<bool> NodesThatMayHoldMask(const Graph& graph) {
  std::vector<Node*> scores;
  for (const Node& node : graph) {
    if (node.IsAnyOf({"Softmax", "LogSoftmax"})) scores.push_back(node.input(0).node);
  }
  NodeMap<bool> before_softmax, marked;
  MarkBackwards(scores, [](Node& node) { return KeepsExtremes(node) && !node.Is("Relu"); }, before_softmax);

  const auto is_marked = [&](Output input) { return marked[*input]; };
  for (Node* node : TopologicalOrder(graph)) {
    if (node->fed() || IsPlaceholder(*node)) {
      // Nothing is known of a fed tensor but where it goes.
      marked[*node] = before_softmax[*node] && OutputType(*node) == tensorflow::DT_FLOAT;
    } else if (KeepsExtremes(*node)) {
      marked[*node] = std::any_of(node->inputs().begin(), node->inputs().end(), is_marked);
    } else {
      marked[*node] = node->Is("Const") ? LooksLikeMask(*node) : node->Is("Log");
    }
  }
  return marked;
}

}  // namespace

NodeMap<bool> NodesThatNeedSmallValues(const Graph& graph) {
  constexpr int kVarianceSlot = 4;
  std::vector<Node*> under_logarithm, under_root_or_divisor;
  for (const Node& node : graph) {
    if (node.Is("Log")) under_logarithm.push_back(node.input(0).node);
    if (node.IsAnyOf({"Rsqrt", "Sqrt", "Reciprocal", "Inv"})) under_root_or_divisor.push_back(node.input(0).node);
    if (node.IsAnyOf({"Div", "RealDiv", "DivNoNan"})) under_root_or_divisor.push_back(node.input(1).node);
    if (IsFusedBatchNorm(node)) under_root_or_divisor.push_back(node.input(kVarianceSlot).node);
  }

  NodeMap<bool> marked;
  std::vector<Node*> weights;
  const auto keeps_small_values = [&](Node& node) {
    if (IsLayer(node)) weights.push_back(node.input(kWeightsSlot).node);
    if (IsLayer(node) && ConstantOf(node.input(0))) weights.push_back(node.input(0).node);
    return KeepsExtremes(node) && !AddsLargeOffset(node);
  };
  MarkBackwards(under_logarithm, [&](Node& node) { return keeps_small_values(node) || OnlyAddsUp(node); }, marked);
  // A sum under a root is a norm, which its large terms decide.
  MarkBackwards(under_root_or_divisor, keeps_small_values, marked);
  MarkBackwards(weights, KeepsExtremes, marked);
  return marked;
}

Sensitivity::Sensitivity(const Graph& graph)
    : needs_small_values_(NodesThatNeedSmallValues(graph)), may_hold_mask_(NodesThatMayHoldMask(graph)) {}

std::optional<std::string_view> Sensitivity::WhyFloat(const Node& node) {
  if (needs_small_values_[node]) return kNeedsSmallValues;
  if (std::any_of(node.inputs().begin(), node.inputs().end(), [&](Output input) { return may_hold_mask_[*input]; }))
    return "an operand may hold infinities or huge values, as a mask does";
  return std::nullopt;
}

}  // namespace graph_transforms
