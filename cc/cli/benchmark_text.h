// Formats benchmark results for the terminal.
#pragma once

#include <string>
#include <vector>

#include "cc/inspect/benchmark.h"

namespace graph_transforms {

// The models side by side, and then the slowest nodes of each.
std::string BenchmarkText(const std::vector<Benchmark>& benchmarks, bool show_flops);

}  // namespace graph_transforms
