#include "cc/graph/snapshot.h"

namespace graph_transforms {

Snapshot::Snapshot(const Graph& graph) : shell_(graph.shared_pool()) {
  shell_.interface() = graph.interface();
  shell_.library() = graph.library();
  shell_.SetOtherFields(graph.other_fields());

  std::vector<int> places(graph.id_count());
  size_t edge_count = 0;
  nodes_.reserve(graph.size());
  for (const Node& node : graph) {
    const int place = places[node.id()] = nodes_.size();
    nodes_.push_back({node.traits_, node.name_, node.small_content_});
    if (node.rare_) rarities_.push_back({place, node.rare_->other_fields, node.rare_->large_content});
    edge_count += node.uses().size();
  }
  edges_.reserve(edge_count);
  for (const Node& node : graph) {
    for (const InputList& edges : {node.inputs(), node.controls()}) {
      for (const Output& edge : edges) edges_.push_back({places[node.id()], places[edge->id()], edge.port});
    }
  }
}

void Snapshot::Restore(Graph& graph) const {
  graph = shell_;
  for (const SavedNode& saved : nodes_) {
    Node& node = graph.NewNode(*saved.traits, /*place=*/nullptr);
    graph.TryName(node, saved.name);
    node.small_content_ = saved.small_content;
  }
  for (const auto& [place, other_fields, content] : rarities_) {
    graph.node(place).rare().other_fields = other_fields;
    graph.node(place).rare().large_content = content;
  }
  for (const auto& [reader, source, port] : edges_) graph.node(reader).AddEdge({graph.node(source), port});
  graph.MarkListedNodes();
}

}  // namespace graph_transforms
