// Arithmetic on whole weight tensors. A resulting tensor is computed only when it is read (see blob.h).
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "cc/tensor/tensor.h"

namespace graph_transforms {

// Element i of a tensor belongs to channel (i / stride) % count.
struct Channels {
  int64_t count = 1;
  int64_t stride = 1;

  // The channels that run over `axes` axes of `dims`, starting at `axis`.
  static Channels Along(const Dims& dims, int axis, int axes = 1);
};

struct Range {
  float min;
  float max;

  // The largest magnitude.
  float largest() const { return std::max(-min, max); }
};

// The range of each channel of a non-empty float32 tensor, or nothing if a value is not finite.
std::optional<std::vector<Range>> ChannelRanges(const Tensor& weights, Channels channels = {});

// One element of a float32 tensor.
float FloatAt(const Tensor& tensor, int64_t index);

// How many elements of a float or integer tensor equal `value`.
int64_t CountEqual(const Tensor& tensor, int value);
// For floats, -0 does not count.
inline bool HasOnlyZeroBits(const Tensor& tensor) {
  return CountEqual(tensor, 0) == tensor.size() && tensor.bytes() == Blob(std::string(tensor.bytes().size(), '\0'));
}

// Multiplies each channel by its factor. For any float type.
Tensor ScaleChannels(const Tensor& weights, Channels channels, const std::vector<double>& factors);

// The elementwise product of two float tensors of one type and shape.
Tensor MultiplyElements(const Tensor& a, const Tensor& b);

// float32 to quint8: clamp(round(v * k) - round(min * k), 0, 255) with k = 255 / (max - min).
Tensor QuantizeChannels(const Tensor& weights, Channels channels, const std::vector<Range>& ranges);

// Divides the range into `steps` equal buckets, and moves each float32 value to the middle of its bucket.
Tensor RoundToSteps(const Tensor& weights, Range range, int64_t steps);

// float32 to another float type.
Tensor Narrow(const Tensor& weights, DataType dtype);

}  // namespace graph_transforms
