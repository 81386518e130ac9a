#include "cc/tensor/weights.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "cc/tensor/element_types.h"

// Compiles a loop for each vector width; the loader picks the widest that the CPU has.
#if defined(__x86_64__) && !defined(__clang__)
#define VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define VECTORIZED
#endif

namespace graph_transforms {
namespace {

// One value per channel, laid out for loops that take a vector of elements and a vector of values at a time.
// Where channels are interleaved, a short list is repeated so that runs are long enough to vectorise.
template <typename T>
class PerChannel {
 public:
  PerChannel(Channels channels, std::vector<T> values) : stride_(channels.stride), values_(std::move(values)) {
    constexpr size_t kShortestRun = 128;
    if (channels.count == 1) stride_ = std::numeric_limits<int64_t>::max();
    while (stride_ == 1 && values_.size() < kShortestRun) {
      values_.resize(2 * values_.size());
      std::copy_n(values_.begin(), values_.size() / 2, values_.begin() + values_.size() / 2);
    }
  }

  // Splits elements [first, first + count) into runs, and calls run(offset, length, channel, interleaved) on each.
  // Element offset + i goes with at(channel)[i * interleaved]. The flag is a type, so that each loop is compiled apart.
  template <typename Run>
  void ForEachRun(size_t first, size_t count, Run run) const {
    for (size_t offset = 0, length; offset < count; offset += length) {
      const size_t index = first + offset, channel = index / stride_ % values_.size();
      length = std::min(count - offset, stride_ == 1 ? values_.size() - channel : stride_ - index % stride_);
      if (stride_ == 1) {
        run(offset, length, channel, std::true_type());
      } else {
        run(offset, length, channel, std::false_type());
      }
    }
  }

  size_t size() const { return values_.size(); }
  const T* at(size_t channel) const { return &values_[channel]; }
  T* at(size_t channel) { return &values_[channel]; }

 private:
  size_t stride_;
  std::vector<T> values_;
};

// Integers that sort like the floats with these bits, and back. Unlike float comparisons they vectorise, and they put
// NaN beyond the infinities.
int32_t FlipNegative(int32_t bits) { return bits ^ ((bits >> 31) & 0x7fffffff); }

template <bool kInterleaved>
VECTORIZED void WidenRanges(const char* in, size_t count, int32_t* __restrict low, int32_t* __restrict high) {
  for (size_t i = 0; i < count; ++i) {
    const int32_t key = FlipNegative(Load<int32_t>(in, i));
    low[i * kInterleaved] = std::min(+low[i * kInterleaved], key);
    high[i * kInterleaved] = std::max(+high[i * kInterleaved], key);
  }
}

template <typename T, typename Factor, bool kInterleaved>
VECTORIZED void Multiply(const char* in, size_t count, const Factor* factors, char* __restrict out) {
  for (size_t i = 0; i < count; ++i) {
    Store(out, i, static_cast<T>(static_cast<Factor>(Load<T>(in, i)) * factors[i * kInterleaved]));
  }
}

// As std::round, which does not vectorise.
int32_t RoundHalfAway(double value) { return static_cast<int32_t>(value + std::copysign(0.49999999999999994, value)); }

template <bool kInterleaved>
VECTORIZED void Encode(const char* in, size_t count, const double* scales, const int32_t* lowest,
                       char* __restrict out) {
  for (size_t i = 0; i < count; ++i) {
    const int32_t code = RoundHalfAway(Load<float>(in, i) * scales[i * kInterleaved]) - lowest[i * kInterleaved];
    Store<uint8_t>(out, i, std::clamp(code, 0, 255));
  }
}

VECTORIZED void Bucket(const char* in, size_t count, float min, float width, float last, char* __restrict out) {
  for (size_t i = 0; i < count; ++i) {
    const float bucket = std::floor((Load<float>(in, i) - min) / width);
    Store(out, i, min + width * ((bucket < last ? bucket : last) + 0.5f));
  }
}

template <typename T>
VECTORIZED void Convert(const char* in, size_t count, char* __restrict out) {
  for (size_t i = 0; i < count; ++i) Store(out, i, static_cast<T>(Load<float>(in, i)));
}

template <typename T>
VECTORIZED void MultiplyInto(const char* __restrict in, size_t count, char* __restrict out) {
  for (size_t i = 0; i < count; ++i) Store<T>(out, i, Load<T>(out, i) * Load<T>(in, i));
}

template <typename T>
VECTORIZED int Count(const char* in, size_t count, T value) {
  int equal = 0;
  for (size_t i = 0; i < count; ++i) equal += Load<T>(in, i) == value;
  return equal;
}

}  // namespace

Channels Channels::Along(const Dims& dims, int axis, int axes) {
  const absl::Span<const int64_t> all = dims;
  return {ElementCount(all.subspan(axis, axes)), ElementCount(all.subspan(axis + axes))};
}

std::optional<std::vector<Range>> ChannelRanges(const Tensor& weights, Channels channels) {
  using Limits = std::numeric_limits<int32_t>;
  PerChannel<int32_t> low(channels, std::vector(channels.count, Limits::max()));
  PerChannel<int32_t> high(channels, std::vector(channels.count, Limits::min()));
  weights.bytes().ForEachBlock([&](size_t start, std::string_view block) {
    low.ForEachRun(start / 4, block.size() / 4, [&](size_t offset, size_t length, size_t channel, auto interleaved) {
      WidenRanges<interleaved>(block.data() + 4 * offset, length, low.at(channel), high.at(channel));
    });
  });
  for (size_t repeat = channels.count; repeat < low.size(); ++repeat) {
    const size_t channel = repeat % channels.count;
    *low.at(channel) = std::min(*low.at(channel), *low.at(repeat));
    *high.at(channel) = std::max(*high.at(channel), *high.at(repeat));
  }
  std::vector<Range> ranges;
  for (int64_t channel = 0; channel < channels.count; ++channel) {
    const auto value = [](int32_t key) { return Eigen::numext::bit_cast<float>(FlipNegative(key)); };
    ranges.push_back({value(*low.at(channel)), value(*high.at(channel))});
    if (!std::isfinite(ranges.back().min) || !std::isfinite(ranges.back().max)) return std::nullopt;
  }
  return ranges;
}

float FloatAt(const Tensor& tensor, int64_t index) {
  float value;
  tensor.bytes().Slice(index * sizeof(value), sizeof(value)).CopyTo(reinterpret_cast<char*>(&value));
  return value;
}

int64_t CountEqual(const Tensor& tensor, int value) {
  int64_t equal = 0;
  const auto count = [&](auto zero) {
    tensor.bytes().ForEachBlock([&](size_t, std::string_view block) {
      equal += Count(block.data(), block.size() / sizeof(zero), static_cast<decltype(zero)>(value));
    });
  };
  WithFloatType(tensor.dtype(), count);
  WithIntegerType(tensor.dtype(), count);
  return equal;
}

Tensor ScaleChannels(const Tensor& weights, Channels channels, const std::vector<double>& factors) {
  Blob scaled;
  WithFloatType(weights.dtype(), [&](auto zero) {
    using T = decltype(zero);
    using Factor = std::conditional_t<std::is_same_v<T, double>, double, float>;
    auto formula = [table = PerChannel<Factor>(channels, {factors.begin(), factors.end()})](size_t first, size_t count,
                                                                                            const char* in, char* out) {
      table.ForEachRun(first, count, [&](size_t offset, size_t length, size_t channel, auto interleaved) {
        Multiply<T, Factor, interleaved>(in + offset * sizeof(T), length, table.at(channel), out + offset * sizeof(T));
      });
    };
    scaled = weights.bytes().Map(sizeof(T), sizeof(T), std::move(formula));
  });
  return {weights.dtype(), weights.dims(), std::move(scaled)};
}

Tensor MultiplyElements(const Tensor& a, const Tensor& b) {
  // Map bounds how deep formulas nest only along the blob that it is called on, so the other must be plain bytes.
  Blob mapped = a.bytes(), other = b.bytes();
  if (!other.is_view()) std::swap(mapped, other);
  if (!other.is_view()) other = Blob(other.ToString());
  Blob product;
  WithFloatType(a.dtype(), [&](auto zero) {
    using T = decltype(zero);
    auto formula = [other](size_t first, size_t count, const char* in, char* out) {
      other.Slice(first * sizeof(T), count * sizeof(T)).CopyTo(out);
      MultiplyInto<T>(in, count, out);
    };
    product = mapped.Map(sizeof(T), sizeof(T), formula);
  });
  return {a.dtype(), a.dims(), std::move(product)};
}

Tensor QuantizeChannels(const Tensor& weights, Channels channels, const std::vector<Range>& ranges) {
  std::vector<double> scales;
  std::vector<int32_t> lowest;
  for (const Range& range : ranges) {
    scales.push_back(255.0 / (range.max - range.min));
    lowest.push_back(RoundHalfAway(range.min * scales.back()));
  }
  auto formula = [scales = PerChannel(channels, std::move(scales)), lowest = PerChannel(channels, std::move(lowest))](
                     size_t first, size_t count, const char* in, char* out) {
    scales.ForEachRun(first, count, [&](size_t offset, size_t length, size_t channel, auto interleaved) {
      Encode<interleaved>(in + 4 * offset, length, scales.at(channel), lowest.at(channel), out + offset);
    });
  };
  return {tensorflow::DT_QUINT8, weights.dims(), weights.bytes().Map(4, 1, std::move(formula))};
}

Tensor RoundToSteps(const Tensor& weights, Range range, int64_t steps) {
  const float width = (range.max - range.min) / steps;
  auto formula = [=](size_t, size_t count, const char* in, char* out) {
    Bucket(in, count, range.min, width, steps - 1, out);
  };
  return {weights.dtype(), weights.dims(), weights.bytes().Map(4, 4, formula)};
}

Tensor Narrow(const Tensor& weights, DataType dtype) {
  Blob narrowed;
  WithFloatType(dtype, [&](auto zero) {
    auto formula = [](size_t, size_t count, const char* in, char* out) { Convert<decltype(zero)>(in, count, out); };
    narrowed = weights.bytes().Map(4, sizeof(zero), formula);
  });
  return {dtype, weights.dims(), std::move(narrowed)};
}

}  // namespace graph_transforms
