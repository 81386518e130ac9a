// Finds the few changes, among many, that spoil a model's outputs, in about as many runs as the logarithm of their
// number.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

namespace graph_transforms {

// The error of the outputs when just these changes are made. `decisive` asks for a check that can be relied on, as
// opposed to a quicker estimate.
using ErrorWith = absl::FunctionRef<double(absl::Span<const int> changes, bool decisive)>;

struct Harmless {
  std::vector<int> changes;
  double error;
};

// Changes are numbered from the most suspect to the least, and `gains` has the worth of each. Returns a set of them,
// of as much worth as it can find, with an error of at most `limit`. With none of them, the error is `base`.
Harmless FindHarmless(const std::vector<double>& gains, double base, double limit, ErrorWith error_with);

}  // namespace graph_transforms
