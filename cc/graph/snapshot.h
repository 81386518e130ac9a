#pragma once

#include "cc/graph/graph.h"
#include "cc/graph/rope.h"

namespace graph_transforms {

// What a graph was at one time. It is kept encoded, which takes a fraction of the time and memory of a copy.
class Snapshot {
 public:
  explicit Snapshot(const Graph& graph);
  // The graph's present nodes, and pointers to them, do not survive this.
  void Restore(Graph& graph) const;

 private:
  Rope encoded_;
  Interface interface_;
};

}  // namespace graph_transforms
