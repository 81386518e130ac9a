#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "cc/freeze/prepare.h"
#include "cc/verify/verification.h"

namespace graph_transforms {

struct VerifyOptions {
  std::map<std::string, Tensor> inputs;  // Those left out are made up.
  std::optional<double> tolerance;
};

// One of the transforms that led from the frozen graph to the result.
struct Step {
  std::string_view name;
  bool lossy;
  std::function<void(Graph&)> apply;
};

// Runs the original and the result in TensorFlow on the same inputs. On a mismatch it applies the steps to
// `frozen` again, step by step, and fails naming the first transform at fault.
Verification Verify(const Original& original, const Graph& frozen, const std::vector<Step>& steps, Model& result,
                    const VerifyOptions& options);

}  // namespace graph_transforms
