#pragma once

#include <vector>

#include "cc/graph/graph.h"

namespace graph_transforms {

// What a graph was at one time. It keeps only what the rest follows from, in a third of the memory of a copy.
class Snapshot {
 public:
  explicit Snapshot(const Graph& graph);
  // The graph's present nodes, and pointers to them, do not survive this.
  void Restore(Graph& graph) const;

 private:
  struct SavedNode {
    const Traits* traits;
    Texts::Id name, small_content;
  };
  // These go by the nodes' places in graph order.
  struct SavedEdge {
    int reader, source, port;
  };
  struct SavedRarity {
    int node;
    Texts::Id other_fields;
    Blob large_content;
  };

  Graph shell_;  // All but the nodes.
  std::vector<SavedNode> nodes_;
  std::vector<SavedEdge> edges_;
  std::vector<SavedRarity> rarities_;
};

}  // namespace graph_transforms
