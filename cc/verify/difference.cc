#include "cc/verify/difference.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"

namespace graph_transforms {
namespace {

using Numbers = std::vector<double>;

// Values this many powers of two apart, with none between them, are of different kinds, such as scores and a mask.
constexpr int kGapInOctaves = 7;
// A row or column whose peak is this many times the median peak sets a scale for itself alone.
constexpr double kFarAbove = 32;
// Below this share of 1, or of the largest value if that is less, the rounding of floats is all that may be left.
constexpr double kNoiseShare = 0.01;

Numbers RealNumbersOf(const Tensor& tensor) {
  if (tensor.dtype() == tensorflow::DT_COMPLEX64) return Tensor(tensorflow::DT_FLOAT, {}, tensor.bytes()).Floats();
  if (tensor.dtype() == tensorflow::DT_COMPLEX128) return Tensor(tensorflow::DT_DOUBLE, {}, tensor.bytes()).Floats();
  return tensor.Floats();
}

template <typename Elements>
double ShareThatDiffers(const Elements& a, const Elements& b) {
  double differing = 0;
  for (size_t i = 0; i < a.size(); ++i) differing += a[i] != b[i];
  return a.empty() ? 0 : differing / a.size();
}

// Gives each element the largest size of its own kind. A zero is of the smallest kind.
Numbers ScalesByKind(const Numbers& sizes, double least) {
  const auto octave = [&](double size) { return std::ilogb(std::max(size, least)) - std::ilogb(least); };
  Numbers tops(octave(*std::max_element(sizes.begin(), sizes.end())) + 1);
  for (double size : sizes) {
    if (size > 0) tops[octave(size)] = std::max({tops[octave(size)], size, least});
  }
  double top = least;
  for (int at = tops.size(), above = at + kGapInOctaves; at-- > 0;) {
    if (tops[at] > 0 && std::exchange(above, at) - at >= kGapInOctaves) top = tops[at];
    tops[at] = top;
  }
  Numbers scales(sizes.size());
  std::transform(sizes.begin(), sizes.end(), scales.begin(), [&](double size) { return tops[octave(size)]; });
  return scales;
}

// Keeps a few huge slices along one axis from setting the scale of the others.
void LimitAlongAxis(const Numbers& sizes, size_t length, size_t stride, double least, Numbers& scales) {
  const auto for_each = [&](auto visit) {
    for (size_t i = 0; i < sizes.size();) {
      for (size_t slice = 0; slice < length; ++slice) {
        for (const size_t end = i + stride; i < end; ++i) visit(i, slice);
      }
    }
  };
  Numbers peaks(length);
  for_each([&](size_t i, size_t slice) { peaks[slice] = std::max(peaks[slice], sizes[i]); });
  Numbers sorted = peaks;
  std::sort(sorted.begin(), sorted.end());
  const auto first = std::upper_bound(sorted.begin(), sorted.end(), 0.0);
  if (first == sorted.end()) return;
  const double median = first[(sorted.end() - first - 1) / 2];
  const double ordinary = std::max(least, *std::prev(std::upper_bound(first, sorted.end(), kFarAbove * median)));
  for_each([&](size_t i, size_t slice) { scales[i] = std::min(scales[i], std::max(peaks[slice], ordinary)); });
}

// What each element's difference is divided by.
Numbers ScalesOf(Numbers sizes, const Dims& dims, Precision precision) {
  for (double& size : sizes) size = std::isfinite(size) ? std::abs(size) : 0;
  const double largest = *std::max_element(sizes.begin(), sizes.end());
  if (largest < std::numeric_limits<double>::min() / kNoiseShare) return Numbers(sizes.size(), 1);
  // Few bits leave nothing of the small probabilities beside a large one, so there a value up to 1 is never huge.
  const double least = std::min(largest, 1.0) * (precision >= Precision::kNarrow ? 1 : kNoiseShare);
  Numbers scales = ScalesByKind(sizes, least);
  size_t stride = sizes.size();
  for (int64_t length : dims) {
    stride /= length;
    if (length > 1) LimitAlongAxis(sizes, length, stride, least, scales);
  }
  return scales;
}

Precision PrecisionOfNodes(const Graph& graph) {
  Precision precision = Precision::kDouble;
  for (const Node& node : graph) {
    // Rounding to eight bits makes a whole step of the smallest difference.
    if (absl::StrContains(node.op(), "FakeQuant") || absl::StrContains(node.op(), "Quantize"))
      return Precision::kNarrow;
    for (const Attr* attr : node.attrs()) {
      // A constant may only be stored in a narrow type, and a Cast from it loses nothing.
      if (attr->key == "SrcT" || node.Is("Const")) continue;
      const DataType dtype = attr->value->type();
      if (dtype == tensorflow::DT_HALF || dtype == tensorflow::DT_BFLOAT16) return Precision::kNarrow;
      if (dtype == tensorflow::DT_FLOAT || dtype == tensorflow::DT_COMPLEX64) precision = Precision::kFloat;
    }
  }
  return precision;
}

}  // namespace

Precision PrecisionOf(const Graph& graph) {
  Precision precision = PrecisionOfNodes(graph);
  for (const Function* function : graph.library().NeededBy(graph))
    precision = std::max(precision, PrecisionOfNodes(*function->body().graph));
  return precision;
}

double DefaultTolerance(Precision precision) {
  constexpr double kTolerances[] = {1e-6, 1e-3, 0.05, 0.25};
  return kTolerances[static_cast<int>(precision)];
}

double Difference(const Tensor& expected, const Tensor& found, Precision precision) {
  if (expected.dtype() != found.dtype() || expected.dims() != found.dims()) return INFINITY;
  if (expected.dtype() == tensorflow::DT_STRING) return ShareThatDiffers(expected.strings(), found.strings());
  if (expected.bytes() == found.bytes()) return 0;
  const Numbers want = RealNumbersOf(expected), got = RealNumbersOf(found);
  if (want.empty()) return expected.Ints().empty() ? 1 : ShareThatDiffers(expected.Ints(), found.Ints());
  const Numbers scales = ScalesOf(want, expected.dims(), precision);
  double worst = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    if (std::isfinite(want[i]) && std::isfinite(got[i])) {
      worst = std::max(worst, std::abs(want[i] - got[i]) / scales[i]);
    } else if (want[i] != got[i] && !(std::isnan(want[i]) && std::isnan(got[i]))) {
      return INFINITY;
    }
  }
  return worst;
}

void JoinAlike(std::vector<Tensor>& expected, std::vector<Tensor>& found) {
  const auto width_of = [](const Tensor& tensor) { return tensor.rank() > 0 ? tensor.dims().back() : 1; };
  const DataType dtype = expected.front().dtype();
  int64_t width = width_of(expected.front()), size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!IsFloat(dtype) || found[i].dtype() != dtype || found[i].dims() != expected[i].dims()) return;
    if (width == 0 || width != width_of(expected[i])) width = 1;
    size += expected[i].size();
  }
  for (std::vector<Tensor>* tensors : {&expected, &found}) {
    std::string bytes;
    for (const Tensor& tensor : *tensors) bytes += tensor.bytes().ToString();
    *tensors = {Tensor(dtype, {size / width, width}, Blob(std::move(bytes)))};
  }
}

Agreement TopClassAgreement(const std::vector<Tensor>& expected, const std::vector<Tensor>& found) {
  Agreement agreement;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Dims& dims = expected[i].dims();
    if (dims.size() < 2 || dims.back() < 2 || expected[i].size() != dims.front() * dims.back()) return {};
    const Numbers want = expected[i].Floats(), got = found[i].Floats();
    for (size_t row = 0; row < want.size() && got.size() == want.size(); row += dims.back()) {
      const auto top = [&](const Numbers& scores) {
        return std::max_element(scores.begin() + row, scores.begin() + row + dims.back()) - scores.begin();
      };
      ++agreement.samples;
      agreement.same += top(want) == top(got);
    }
  }
  return agreement;
}

bool IsDiscrete(DataType dtype) {
  return !IsFloat(dtype) && dtype != tensorflow::DT_COMPLEX64 && dtype != tensorflow::DT_COMPLEX128;
}

bool HasNan(const Tensor& tensor) {
  const Numbers numbers = RealNumbersOf(tensor);
  return std::any_of(numbers.begin(), numbers.end(), [](double value) { return std::isnan(value); });
}

bool HasFiniteValue(const Tensor& tensor) {
  const Numbers numbers = RealNumbersOf(tensor);
  if (numbers.empty()) return tensor.size() > 0;
  return std::any_of(numbers.begin(), numbers.end(), [](double value) { return std::isfinite(value); });
}

}  // namespace graph_transforms
