// A histogram of float32 values, from which quantization chooses a range.
#pragma once

#include <optional>
#include <vector>

#include "cc/tensor/weights.h"

namespace graph_transforms {

// Counts any number of float32 values in a fixed amount of memory. Each bin is 3% wider than the one before, so there
// is no need to know their range beforehand.
class Histogram {
 public:
  struct Bin {
    double value;
    double count;
  };

  void Add(const Tensor& values);

  // The range of the values, widened to include zero. Nothing if a value was not finite.
  std::optional<Range> range() const { return range_; }
  std::vector<Bin> NonZeroBins() const;

 private:
  // A bin is a float's sign, exponent and five more bits.
  static constexpr int kDroppedBits = 18;

  std::vector<uint64_t> counts_ = std::vector<uint64_t>(1 << (32 - kDroppedBits));
  std::optional<Range> range_ = Range{0, 0};
};

}  // namespace graph_transforms
