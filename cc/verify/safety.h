#pragma once

#include <optional>
#include <string>

#include "cc/graph/graph.h"

namespace graph_transforms {

// A model is a program from elsewhere. Returns why running this graph could write a file, reach the network or run
// code of its own, unless it certainly cannot. The graph may read local files, and those whose paths are fed to it.
std::optional<std::string> WhyUnsafeToRun(const Graph& graph);

bool ReadsFile(const Node& node);
// TensorFlow takes a path such as gs://bucket/file for a request to that host.
bool HoldsUrl(const Tensor& paths);

}  // namespace graph_transforms
