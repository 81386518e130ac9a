#pragma once

#include <vector>

#include "cc/graph/node.h"

namespace graph_transforms {

// Something about each node, found by its id. It grows with the graph.
template <typename T>
class NodeMap {
 public:
  T& operator[](const Node& node) {
    if (static_cast<size_t>(node.id()) >= values_.size()) values_.resize(2 * node.id() + 16);
    return values_[node.id()].value;
  }

 private:
  struct Slot {  // Keeps vector<bool> out of it.
    T value{};
  };
  std::vector<Slot> values_;
};

}  // namespace graph_transforms
