#include "cc/tensor/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace graph_transforms {

void ParallelFor(size_t count, size_t bytes, absl::FunctionRef<void(size_t)> task) {
  constexpr size_t kBytesPerThread = 1 << 20;
  constexpr size_t kMostThreads = 16;  // Memory bandwidth runs out before cores do.
  size_t threads = std::min({count, bytes / kBytesPerThread, kMostThreads});
  if (cpu_set_t cores; threads > 1 && sched_getaffinity(0, sizeof cores, &cores) == 0) {
    threads = std::min<size_t>(threads, CPU_COUNT(&cores));
  }

  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < count; i = next++) task(i);
  };
  std::vector<std::future<void>> helpers;
  for (size_t i = 1; i < threads; ++i) helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace graph_transforms
