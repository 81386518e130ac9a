#include "cc/transforms/quantize/float_weights.h"

#include <algorithm>
#include <cmath>

#include "cc/tensor/parallel.h"

namespace graph_transforms {
namespace {

bool HoldsQuantizationRanges(const Node& node) {
  return std::any_of(node.uses().begin(), node.uses().end(), [](const Use& use) {
    return !use.is_control() && use.slot > 0 &&
           use.reader->IsAnyOf({"Dequantize", "FakeQuantWithMinMaxVarsPerChannel"});
  });
}

}  // namespace

Range FloatWeights::overall() const {
  Range all = ranges.front();
  for (const Range& range : ranges) all = {std::min(all.min, range.min), std::max(all.max, range.max)};
  return all;
}

std::vector<FloatWeights> MeasureFloatWeights(Rewriter& rw, int64_t minimum_size,
                                              absl::FunctionRef<Channels(Node&, const Dims&)> channels_of) {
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
      found.push_back({&node, *value, channels_of(node, value->dims()), {}});
      bytes += value->bytes().size();
    }
  }

  ParallelFor(found.size(), bytes, [&](size_t i) {
    found[i].ranges = ChannelRanges(found[i].value, found[i].channels).value_or(std::vector<Range>());
  });
  const auto is_not_finite = [&](const FloatWeights& weights) {
    if (!weights.ranges.empty() && std::isfinite(weights.overall().max - weights.overall().min)) return false;
    rw.Decline(*weights.node, "it holds an infinity or a NaN, or its range is wider than a float can hold");
    return true;
  };
  found.erase(std::remove_if(found.begin(), found.end(), is_not_finite), found.end());
  return found;
}

}  // namespace graph_transforms
