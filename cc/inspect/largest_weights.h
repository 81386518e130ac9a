// Lists a graph's largest constants, for the report.
#pragma once

#include <string>
#include <vector>

#include "cc/graph/graph.h"

namespace graph_transforms {

struct Weight {
  std::string name;
  DataType dtype;
  Dims shape;
  int64_t bytes;  // In the file.
};

// The ten constants of the main graph that take the most room, largest first. No value is read.
std::vector<Weight> LargestWeights(const Graph& graph);

}  // namespace graph_transforms
