#pragma once

#include <map>
#include <optional>
#include <string>

#include "cc/pipeline/driver.h"
#include "cc/pipeline/prepare.h"

namespace graph_transforms {

struct VerifyOptions {
  std::map<std::string, Tensor> inputs;  // Those left out are made up.
  std::optional<double> tolerance;
};

// Runs the original and the result in TensorFlow on the same inputs. On a mismatch it applies the pipeline to
// `frozen` again, step by step, and fails naming the first transform at fault.
Verification Verify(const Original& original, const Graph& frozen, const Pipeline& pipeline, Model& result,
                    const VerifyOptions& options);

}  // namespace graph_transforms
