#include "cc/tensor/histogram.h"

#include <cmath>
#include <cstring>

namespace graph_transforms {

void Histogram::Add(const Tensor& values) {
  if (!range_ || values.size() == 0) return;
  const std::optional<std::vector<Range>> added = ChannelRanges(values);
  if (!added) return range_.reset();
  range_ = {std::min(range_->min, added->front().min), std::max(range_->max, added->front().max)};
  values.bytes().ForEachBlock([counts = counts_.data()](size_t, std::string_view block) {
    uint32_t bits;
    for (const char *at = block.data(), *end = at + block.size(); at < end; at += sizeof(bits)) {
      std::memcpy(&bits, at, sizeof(bits));
      ++counts[bits >> kDroppedBits];
    }
  });
}

std::vector<Histogram::Bin> Histogram::NonZeroBins() const {
  std::vector<Bin> bins;
  for (uint32_t bin = 0; range_ && bin < counts_.size(); ++bin) {
    const uint32_t bits = bin << kDroppedBits | 1 << (kDroppedBits - 1);
    float middle;
    std::memcpy(&middle, &bits, sizeof(middle));
    if (counts_[bin] > 0 && std::isnormal(middle))
      bins.push_back({std::clamp(middle, range_->min, range_->max), static_cast<double>(counts_[bin])});
  }
  return bins;
}

}  // namespace graph_transforms
