// Orders in which to visit a graph's nodes. None uses recursion, so a deep graph cannot overflow the stack.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "cc/graph/graph.h"

namespace graph_transforms {

// The edge that closes a v1 loop: the only legal way to form a cycle.
bool IsBackEdge(const Node& source, const Node& reader);

// Visits nodes after everything that they depend on, back edges aside, and each only once over all calls.
// Analyses use it to work out just the part of a graph that they are asked about. An illegal cycle is an Error.
class PostOrder {
 public:
  void Visit(Node& root, absl::FunctionRef<void(Node&)> visit);
  // Lets the node be visited again. Returns whether it had been visited.
  bool Forget(const Node& node) { return std::exchange(states_[node], kNew) == kDone; }

 private:
  enum State : char { kNew, kOpen, kDone };
  NodeMap<State> states_;
  std::vector<std::pair<Node*, size_t>> path_;
};

// Every node after all that it depends on, and otherwise in graph order.
std::vector<Node*> TopologicalOrder(const Graph& graph);

// For sort_by_execution_order: the node that became ready last goes first, and a Merge needs only one data input.
std::vector<Node*> ExecutionOrder(const Graph& graph);

// The roots and all that they depend on, without looking behind nodes for which stop() holds.
NodeMap<bool> Ancestors(std::vector<Node*> roots, absl::FunctionRef<bool(const Node&)> stop);
inline NodeMap<bool> Ancestors(std::vector<Node*> roots) {
  return Ancestors(std::move(roots), [](const Node&) { return false; });
}

}  // namespace graph_transforms
