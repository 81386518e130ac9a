// What verification found.
#pragma once

#include <map>
#include <optional>
#include <string>

namespace graph_transforms {

struct Verification {
  // A mismatch is an Error, so a model that has not passed could not be checked, in whole or in part.
  std::optional<std::string> why_not_verified;
  double tolerance = 0;
  std::map<std::string, double> errors;  // By output.
};

}  // namespace graph_transforms
