#include "cc/verify/difference.h"

#include <algorithm>
#include <cmath>

namespace graph_transforms {
namespace {

std::vector<double> RealNumbersOf(const Tensor& tensor) {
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

}  // namespace

double Difference(const Tensor& expected, const Tensor& found) {
  if (expected.dtype() != found.dtype() || expected.dims() != found.dims()) return INFINITY;
  if (expected.dtype() == tensorflow::DT_STRING) return ShareThatDiffers(expected.strings(), found.strings());
  if (expected.bytes() == found.bytes()) return 0;
  const std::vector<double> want = RealNumbersOf(expected), got = RealNumbersOf(found);
  if (want.empty()) return expected.Ints().empty() ? 1 : ShareThatDiffers(expected.Ints(), found.Ints());
  double difference = 0, magnitude = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    if (std::isfinite(want[i]) && std::isfinite(got[i])) {
      difference = std::max(difference, std::abs(want[i] - got[i]));
      magnitude = std::max(magnitude, std::abs(want[i]));
    } else if (want[i] != got[i] && !(std::isnan(want[i]) && std::isnan(got[i]))) {
      return INFINITY;
    }
  }
  return difference / (magnitude > 0 ? magnitude : 1);
}

bool HasNan(const Tensor& tensor) {
  const std::vector<double> numbers = RealNumbersOf(tensor);
  return std::any_of(numbers.begin(), numbers.end(), [](double value) { return std::isnan(value); });
}

bool HasFiniteValue(const Tensor& tensor) {
  const std::vector<double> numbers = RealNumbersOf(tensor);
  if (numbers.empty()) return tensor.size() > 0;
  return std::any_of(numbers.begin(), numbers.end(), [](double value) { return std::isfinite(value); });
}

}  // namespace graph_transforms
