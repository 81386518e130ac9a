// Error, the exception for every failure. The driver adds the transform's name to it, and the command or the Python
// binding turns it into an exit code or a Python exception.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace graph_transforms {

class Error : public std::runtime_error {
 public:
  Error(absl::StatusCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  absl::StatusCode code() const { return code_; }
  Error Within(std::string_view context) const { return {code_, absl::StrCat(context, ": ", what())}; }

 private:
  absl::StatusCode code_;
};

// The request or the model is wrong.
template <typename... Words>
Error Invalid(const Words&... words) {
  return {absl::StatusCode::kInvalidArgument, absl::StrCat(words...)};
}

// A file, node or variable that was named does not exist.
template <typename... Words>
Error NotFound(const Words&... words) {
  return {absl::StatusCode::kNotFound, absl::StrCat(words...)};
}

// The request is fine, but could not be carried out.
template <typename... Words>
Error Failure(const Words&... words) {
  return {absl::StatusCode::kInternal, absl::StrCat(words...)};
}

inline void ThrowIfError(const absl::Status& status, std::string_view context) {
  if (!status.ok()) throw Error(status.code(), absl::StrCat(context, ": ", status.message()));
}

}  // namespace graph_transforms
