// A graph's size in nodes and bytes, and how many nodes it has of each op.
#pragma once

#include <map>
#include <string>

#include "cc/graph/graph.h"

namespace graph_transforms {

struct Stats {
  int64_t nodes = 0;
  int64_t bytes = 0;
  std::map<std::string, int64_t> ops;

  static Stats Of(const Graph& graph, int64_t bytes);
};

}  // namespace graph_transforms
