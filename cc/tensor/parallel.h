#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"

namespace graph_transforms {

// Runs task(0) to task(count - 1), on as many threads as `bytes` of memory traffic are worth.
// The threads end with the call, so a process that has used this can still fork.
void ParallelFor(size_t count, size_t bytes, absl::FunctionRef<void(size_t)> task);

}  // namespace graph_transforms
