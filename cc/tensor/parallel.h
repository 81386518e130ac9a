// Spreads work on large tensors over several threads.
#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"

namespace graph_transforms {

// Runs task(0) to task(count - 1). `bytes`, the memory that they touch in all, decides how many threads to use.
// The threads end with the call, so a process that has used this can still fork.
void ParallelFor(size_t count, size_t bytes, absl::FunctionRef<void(size_t)> task);

}  // namespace graph_transforms
