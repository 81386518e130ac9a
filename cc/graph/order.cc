#include "cc/graph/order.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "cc/graph/ports.h"

namespace graph_transforms {

bool IsBackEdge(const Node& source, const Node& reader) { return IsNextIteration(source) && IsMerge(reader); }

void PostOrder::Visit(Node& root, absl::FunctionRef<void(Node&)> visit) {
  if (states_[root] != kNew) return;
  states_[root] = kOpen;
  path_.emplace_back(&root, 0);
  // After an Error, the graph may be edited and asked about again.
  const absl::Cleanup unwind = [&] {
    for (; !path_.empty(); path_.pop_back()) states_[*path_.back().first] = kNew;
  };
  while (!path_.empty()) {
    Node& node = *path_.back().first;
    const size_t next = path_.back().second++, data_edges = node.inputs().size();
    if (next == data_edges + node.controls().size()) {
      path_.pop_back();
      states_[node] = kDone;
      visit(node);
      continue;
    }
    Node& source = next < data_edges ? *node.inputs()[next] : *node.controls()[next - data_edges];
    State& state = states_[source];
    if (state == kDone || IsBackEdge(source, node)) continue;
    if (state == kOpen) {
      throw Invalid("the graph has a cycle that is not a while loop: node '", node.name(), "' reads '", source.name(),
                    "', which depends on it. Remove an edge of the cycle");
    }
    state = kOpen;
    path_.emplace_back(&source, 0);
  }
}

std::vector<Node*> TopologicalOrder(const Graph& graph) {
  std::vector<Node*> order;
  order.reserve(graph.size());
  PostOrder walk;
  for (Node& node : graph) walk.Visit(node, [&](Node& ready) { order.push_back(&ready); });
  return order;
}

std::vector<Node*> ExecutionOrder(const Graph& graph) {
  struct Progress {
    int position, awaited;
  };
  NodeMap<Progress> progress;
  std::vector<Node*> ready, order;
  int position = 0;
  for (Node& node : graph) {
    const int data_edges = IsMerge(node) ? std::min(1, node.input_count()) : node.input_count();
    progress[node] = {position++, data_edges + static_cast<int>(node.controls().size())};
    if (progress[node].awaited == 0) ready.push_back(&node);
  }
  while (!ready.empty()) {
    const Node& node = *order.emplace_back(ready.back());
    ready.pop_back();
    const size_t before = ready.size();
    for (const Use& use : node.uses()) {
      if (--progress[*use.reader].awaited == 0) ready.push_back(use.reader);
    }
    std::sort(ready.begin() + before, ready.end(),
              [&](Node* a, Node* b) { return progress[*a].position < progress[*b].position; });
  }
  for (const Node& node : graph) {
    if (order.size() == graph.size()) break;
    if (progress[node].awaited <= 0) continue;
    TopologicalOrder(graph);  // Names a node on the cycle, if that is the cause.
    throw Invalid("node '", node.name(), "' can never run: it waits for a loop that nothing enters");
  }
  return order;
}

NodeMap<bool> Ancestors(std::vector<Node*> roots, absl::FunctionRef<bool(const Node&)> stop) {
  NodeMap<bool> reached;
  while (!roots.empty()) {
    const Node& node = *roots.back();
    roots.pop_back();
    if (std::exchange(reached[node], true) || stop(node)) continue;
    for (const Output& edge : node.inputs()) roots.push_back(edge.node);
    for (const Output& edge : node.controls()) roots.push_back(edge.node);
  }
  return reached;
}

}  // namespace graph_transforms
