#include "cc/transforms/quantize/float_weights.h"

#include <algorithm>
#include <cmath>

#include "cc/tensor/parallel.h"
#include "cc/transforms/quantize/sensitivity.h"

namespace graph_transforms {
namespace {

// Calls `visit` on each use of the constant's value, behind the nodes that only hand it on.
void ForEachUse(const Node& constant, absl::FunctionRef<void(const Use&)> visit) {
  for (std::vector<const Node*> pending = {&constant}; !pending.empty();) {
    const Node& node = *pending.back();
    pending.pop_back();
    for (const Use& use : node.uses()) {
      if (use.is_control() || IsMeasuring(*use.reader)) continue;
      if (use.slot == 0 && use.reader->IsAnyOf({"Identity", "Enter", "Switch"})) {
        pending.push_back(use.reader);
      } else {
        visit(use);
      }
    }
  }
}

std::optional<WeightLayout> LayoutFor(const Use& use, const Dims& dims) {
  // A scale for each row of a narrower table would take much of the room that is saved.
  constexpr int64_t kShortestRow = 16;
  const Node& reader = *use.reader;
  const int rank = dims.size();
  if (rank < 2) return std::nullopt;
  if (use.slot == 0 && LooksUpRows(reader) && ElementCount(dims) / kShortestRow >= dims[0])
    return WeightLayout{rank, 0};
  if (use.slot != kWeightsSlot || !IsLayer(reader)) return std::nullopt;
  const WeightLayout layout = WeightLayoutOf(reader).value_or(WeightLayout{rank, rank - 1 - reader.attr("adj_y").b()});
  return layout.rank == rank ? std::optional(layout) : std::nullopt;
}

FloatWeights Unmeasured(Node& constant, const Tensor& value) {
  std::optional<WeightLayout> common;
  bool agree = true;
  ForEachUse(constant, [&](const Use& use) {
    const std::optional<WeightLayout> layout = LayoutFor(use, value.dims());
    agree &= layout && (!common || (common->axis == layout->axis && common->axes == layout->axes));
    common = layout;
  });
  if (!agree || !common) return {&constant, value, std::nullopt, Channels(), {}};
  return {&constant, value, common, Channels::Along(value.dims(), common->axis, common->axes), {}};
}

void Measure(FloatWeights& weights) {
  weights.ranges = ChannelRanges(weights.value, weights.channels).value_or(std::vector<Range>());
  // A range is widened to hold zero, or to be symmetric, and its width must still be finite.
  if (!weights.ranges.empty() && !std::isfinite(4 * weights.overall().largest())) weights.ranges.clear();
}

bool HoldsQuantizationRanges(const Node& node) {
  return std::any_of(node.uses().begin(), node.uses().end(), [](const Use& use) {
    const Node& reader = *use.reader;
    return use.slot > 0 && !use.is_control() &&
           (reader.IsAnyOf({"Dequantize", "FakeQuantWithMinMaxVarsPerChannel"}) ||
            (reader.Is("Mul") && reader.input(0)->Is("Dequantize") && ConstantOf(reader.input(0)->input(0))));
  });
}

// Each value then keeps about two digits, however small it is.
bool StaysFarFromZero(Range range) { return range.min > range.max / 8 || range.max < range.min / 8; }

// Up to 512 numbers below `size`, in no step with any axis of a tensor.
std::vector<int64_t> Scattered(int64_t size) {
  constexpr int64_t kMost = 512, kPrime = 2654435761;
  std::vector<int64_t> numbers(std::min(size, kMost));
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = i * kPrime % size;
  return numbers;
}

// Whether these elements crowd within `levels` steps of zero, with hardly any in the next three times as many.
bool CrowdAroundZero(const FloatWeights& weights, const std::vector<int64_t>& elements, double levels,
                     bool with_zeros) {
  int within = 0, beyond = 0;
  for (const int64_t element : elements) {
    const Range range = WithZero(weights.RangeAt(element));
    const double steps = 255.0 * std::abs(FloatAt(weights.value, element)) / (range.max - range.min);
    within += steps <= levels && (steps > 0 || with_zeros);
    beyond += steps > levels && steps <= 4 * levels;
  }
  return within > 8 * (beyond + 1);
}

}  // namespace

Range FloatWeights::overall() const {
  Range all = ranges.front();
  for (const Range& range : ranges) all = {std::min(all.min, range.min), std::max(all.max, range.max)};
  return all;
}

bool IsLayer(const Node& node) {
  return WeightLayoutOf(node) ||
         (node.input_count() == 2 && node.IsAnyOf({"BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum"}));
}

bool LooksUpRows(const Node& node) {
  return node.Is("Gather") || (node.Is("GatherV2") && node.attr("batch_dims").i() == 0 && IsScalar(node.input(2), 0));
}

std::optional<FloatWeights> MeasureWeights(Node& constant) {
  const std::optional<Tensor> value = constant.Is("Const") ? constant.value() : std::nullopt;
  if (!value || value->dtype() != tensorflow::DT_FLOAT || value->size() == 0) return std::nullopt;
  FloatWeights weights = Unmeasured(constant, *value);
  Measure(weights);
  return weights.ranges.empty() ? std::nullopt : std::optional(weights);
}

std::vector<FloatWeights> FindFloatWeights(Rewriter& rw, int64_t minimum_size) {
  std::vector<FloatWeights> found;
  size_t bytes = 0;
  for (Node& node : rw.graph()) {
    if (!node.Is("Const") || node.fed()) continue;
    if (!node.FindAttr("dtype")) throw Invalid("constant '", node.name(), "' has no dtype");
    if (node.attr("dtype").type() != tensorflow::DT_FLOAT) continue;
    const std::optional<Tensor> value = node.value();
    if (!value) {
      const PartialShape shape = ShapeOf(node.attr(kValueAttr).tensor().tensor_shape());
      if (!node.content().empty() || !shape || ElementCount(*shape) <= Tensor::kLargestExpansion / 4) {
        throw Invalid("the value of constant '", node.name(), "' is missing or does not match its shape and type");
      }
      rw.Decline(node, "it repeats one value over more than ", Tensor::kLargestExpansion, " bytes");
    } else if (value->size() >= std::max<int64_t>(minimum_size, 1) && !HoldsQuantizationRanges(node)) {
      found.push_back(Unmeasured(node, *value));
      bytes += value->bytes().size();
    }
  }
  ParallelFor(found.size(), bytes, [&](size_t i) { Measure(found[i]); });

  NodeMap<bool> needs_small_values = NodesThatNeedSmallValues(rw.graph());
  const auto must_stay = [&](const FloatWeights& weights) {
    if (weights.ranges.empty()) {
      rw.Decline(*weights.node, "it holds an infinity or a NaN, or its range is wider than a float can hold");
    } else if (needs_small_values[*weights.node] && !StaysFarFromZero(weights.overall())) {
      rw.Decline(*weights.node, kNeedsSmallValues);
    } else {
      return false;
    }
    return true;
  };
  found.erase(std::remove_if(found.begin(), found.end(), must_stay), found.end());
  return found;
}

Range WithZero(Range range) {
  if (range.min == 0 && range.max == 0) return {0, 1};
  return {std::min(range.min, 0.0f), std::max(range.max, std::numeric_limits<float>::min())};
}

bool SomeChannelIsCoarse(const FloatWeights& weights) {
  constexpr double kFewestLevels = 32;
  const Range all = WithZero(weights.overall());
  return std::any_of(weights.ranges.begin(), weights.ranges.end(), [&](Range range) {
    if (range.min == 0 && range.max == 0) return false;
    range = WithZero(range);
    return 255.0 * (range.max - range.min) / (all.max - all.min) < kFewestLevels;
  });
}

double Coarseness(const FloatWeights& weights) {
  double log_sum = 0, count = 0;
  for (const int64_t element : Scattered(weights.value.size())) {
    const float size = std::abs(FloatAt(weights.value, element));
    if (size > 0) log_sum += std::log(double{weights.RangeAt(element).largest()} / size), ++count;
  }
  return count > 0 ? std::exp(log_sum / count) : 0;
}

bool LosesSmallValues(const FloatWeights& weights, bool zero_is_exact) {
  // A layer sums over its weights, so that their errors even out. Elsewhere each element counts by itself.
  bool elementwise = false;
  ForEachUse(*weights.node, [&](const Use& use) {
    elementwise |=
        IsBinary(*use.reader) || use.reader->IsAnyOf({"BiasAdd", "Select", "SelectV2", "Slice", "StridedSlice"});
  });
  const bool with_zeros = elementwise && !zero_is_exact;
  if (CrowdAroundZero(weights, Scattered(weights.value.size()), elementwise ? 16 : 4, with_zeros)) return true;

  // One huge weight spoils only its own channel, which is then the widest.
  const auto [count, stride] = weights.channels;
  if (count == 1) return false;
  const auto is_narrower = [](Range a, Range b) { return a.largest() < b.largest(); };
  const int64_t widest =
      std::max_element(weights.ranges.begin(), weights.ranges.end(), is_narrower) - weights.ranges.begin();
  std::vector<int64_t> elements = Scattered(weights.value.size() / count);
  for (int64_t& element : elements) element = (element / stride * count + widest) * stride + element % stride;
  return CrowdAroundZero(weights, elements, 1, false);
}

}  // namespace graph_transforms
