// NodeMap: a fast map from the nodes of one graph to values.
#pragma once

#include <vector>

#include "cc/graph/node.h"

namespace graph_transforms {

// A vector indexed by node id, which grows as needed. A node that was never set has the value T{}.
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
