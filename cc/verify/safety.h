// Checks that a graph is safe to run, as a model may come from anyone.
#pragma once

#include "cc/graph/graph.h"

namespace graph_transforms {

// What running a graph may involve besides arithmetic.
struct Behavior {
  bool draws_random_numbers = false;
  bool keeps_state = false;  // One run of the outputs may change what the next gives.
  bool reads_files = false;
  bool may_quote_files = false;  // It reads more than its own checkpoint, and an error could show what it read.
};

// Fails, saying why, if running the graph could write a file, reach the network or run code of its own. The graph may
// read local files, and those whose paths are fed to it.
Behavior ExamineForRunning(const Graph& graph);

// Whether a path is a URL such as gs://bucket/file, which TensorFlow would fetch over the network.
bool HoldsUrl(const Tensor& paths);

}  // namespace graph_transforms
