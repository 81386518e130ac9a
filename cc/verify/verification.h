// The result of verification, as the report holds it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace graph_transforms {

// How often two classifiers choose the same class.
struct Agreement {
  int64_t same = 0;
  int64_t samples = 0;
};

struct Verification {
  // Set if the model could not be checked, in whole or in part. A mismatch is never recorded here: it is an Error.
  std::optional<std::string> why_not_verified;
  double tolerance = 0;
  std::map<std::string, double> errors;             // By output.
  std::map<std::string, Agreement> agreement = {};  // After a lossy transform, for outputs that may be class scores.
};

}  // namespace graph_transforms
