#include "cc/transforms/quantize/calibration.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "cc/graph/order.h"
#include "cc/pipeline/accuracy.h"
#include "cc/tensor/histogram.h"
#include "cc/transforms/quantize/eight_bit.h"

namespace graph_transforms {
namespace {

using Bins = std::vector<Histogram::Bin>;

// The sum of the squared errors from clipping the values to the range and rounding them to its levels.
double SquaredError(const Bins& bins, Range range) {
  const double step = (double{range.max} - range.min) / 255;
  double sum = 0;
  for (const auto& [value, count] : bins) {
    const double clipped = value - std::clamp<double>(value, range.min, range.max);
    const double rounded = std::abs(value) < step / 2 ? value * value : step * step / 12;
    sum += count * std::max(clipped * clipped, rounded);
  }
  return sum;
}

// Draws in each end of the full range for as long as finer levels gain more than clipping loses.
Range LeastErrorRange(const Bins& bins, Range range) {
  constexpr float kShrink = 0.95;
  constexpr int kMostSteps = 100;
  double least = SquaredError(bins, range);
  for (int step = 0; step < kMostSteps; ++step) {
    const Range from = range;
    for (const Range tried : {Range{from.min * kShrink, from.max}, Range{from.min, from.max * kShrink}}) {
      const double error = SquaredError(bins, tried);
      if (error < least) std::tie(least, range) = std::pair(error, tried);
    }
    if (range.min == from.min && range.max == from.max) break;
  }
  return range;
}

Calibrated Calibrate(const Histogram& histogram) {
  const std::optional<Range> seen = histogram.range();
  if (!seen || !std::isfinite(4 * seen->largest())) return {{0, 1}, INFINITY};
  const Bins bins = histogram.NonZeroBins();
  // Nothing is known of a tensor that was always zero.
  if (bins.empty()) return {{0, 1}, 0};
  const Range range = WithZeroOnLevel(LeastErrorRange(bins, *seen));
  double count = 0, log_sum = 0;
  for (const Histogram::Bin& bin : bins) {
    count += bin.count;
    log_sum += bin.count * std::log(std::abs(bin.value));
  }
  return {range, std::sqrt(SquaredError(bins, range) / count) / std::exp(log_sum / count)};
}

}  // namespace

Range WithZeroOnLevel(Range range) {
  range.max = std::max(range.max, kLeastMax);
  const double below = std::round(-255.0 * range.min / (double{range.max} - range.min));
  const double step = std::max(below > 0 ? -range.min / below : 0, below < 255 ? range.max / (255 - below) : 0);
  return {static_cast<float>(0 - below * step), static_cast<float>((255 - below) * step)};
}

Calibration::Calibration(TransformFuncContext& context, Rewriter& rw, const std::vector<Output>& tensors) {
  std::vector<Output> watched;
  std::set<std::pair<int, int>> known;
  for (const Output& tensor : tensors) {
    if (!rw.conditions().IsConditional(tensor) && known.emplace(tensor->id(), tensor.port).second)
      watched.push_back(tensor);
  }
  std::map<size_t, Histogram> histograms;
  context.accuracy().Watch(rw.graph(), watched, [&](size_t i, const Tensor& value) { histograms[i].Add(value); });
  NodeMap<bool> is_not_finite;
  for (const auto& [i, histogram] : histograms) {
    by_id_and_port_[{watched[i]->id(), watched[i].port}] = Calibrate(histogram);
    is_not_finite[*watched[i]] |= !histogram.range();
  }
  const std::vector<Node*> order = TopologicalOrder(rw.graph());
  const auto first = std::find_if(order.begin(), order.end(), [&](const Node* node) { return is_not_finite[*node]; });
  if (first == order.end()) return;
  context.report().warnings.push_back(
      absl::StrCat("on the calibration inputs '", (*first)->name(),
                   "' holds a NaN or an infinity, so each layer that meets one stays in float. If the model should "
                   "never meet one, remove those samples"));
}

std::optional<Calibrated> Calibration::Of(Output tensor) const {
  const auto found = by_id_and_port_.find({tensor->id(), tensor.port});
  return found != by_id_and_port_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace graph_transforms
