#include "cc/graph/graph.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "cc/graph/proto.h"
#include "tensorflow/core/framework/graph.pb.h"

namespace graph_transforms {

std::string Interface::CurrentName(std::string_view name) const {
  std::string current(name);
  for (const auto& [from, to] : renamed) {
    if (TensorName::Parse(current).node == from) current.replace(0, from.size(), to);
  }
  return current;
}

Graph& Graph::operator=(const Graph& other) {
  if (this == &other) return *this;
  Clear();
  pool_ = other.pool_;
  Node* const copies = static_cast<Node*>(arena_.allocate(other.by_id_.size() * sizeof(Node) + 1, alignof(Node)));
  const auto copy_of = [&](const Node* node) { return node ? copies + node->id_ : nullptr; };
  by_id_.reserve(other.by_id_.size());
  for (const Node* original : other.by_id_) {
    Node& node = *by_id_.emplace_back(new (copy_of(original)) Node(*original));
    node.graph_ = this;
    node.previous_ = copy_of(node.previous_);
    node.next_ = copy_of(node.next_);
    for (Edge& edge : node.inputs_) edge.node = copy_of(edge.node);
    for (Edge& edge : node.controls_) edge.node = copy_of(edge.node);
    for (Use& use : node.uses_) use.reader = copy_of(use.reader);
  }
  by_name_ = other.by_name_;
  former_names_ = other.former_names_;
  for (auto& [name, node] : by_name_) node = copy_of(node);
  for (auto& [name, node] : former_names_) node = copy_of(node);
  last_suffix_ = other.last_suffix_;
  listed_ids_ = other.listed_ids_;
  first_ = copy_of(other.first_);
  last_ = copy_of(other.last_);
  interface_ = other.interface_;
  library_ = other.library_;
  other_fields_ = other.other_fields_;
  producer_ = other.producer_;
  edits_ = other.edits_;
  return *this;
}

void Graph::Clear() {
  for (Node* node : by_id_) node->~Node();
  by_id_.clear();
  arena_.release();
}

std::vector<Node*> Graph::Nodes() const {
  std::vector<Node*> nodes;
  nodes.reserve(size());
  for (Node& node : *this) nodes.push_back(&node);
  return nodes;
}

Node* Graph::Find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

std::string Graph::NearestNames(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const Node& node : *this) names.push_back(node.name());
  return DidYouMean(name, names);
}

Node& Graph::Get(std::string_view name, std::string_view role) const {
  if (Node* node = Find(name)) return *node;
  const std::string hint = NearestNames(name);
  throw NotFound("the ", role, " '", name, "' is not in the graph.",
                 hint.empty() ? " summarize_graph lists the likely inputs and outputs." : hint);
}

Output Graph::GetTensor(std::string_view name, std::string_view role) const {
  const TensorName tensor = TensorName::Parse(name);
  return {Get(tensor.node, role), std::max(tensor.port, 0)};
}

Node& Graph::NewNode(std::string_view name, const Op& op, Node* place) {
  CountEdit();
  Node* node = new (arena_.allocate(sizeof(Node), alignof(Node))) Node(*this, by_id_.size(), name, op);
  by_id_.push_back(node);
  while (place && place->removed()) place = place->next_;
  node->next_ = place;
  node->previous_ = std::exchange(place ? place->previous_ : last_, node);
  (node->previous_ ? node->previous_->next_ : first_) = node;
  return *node;
}

void Graph::ClaimName(Node& node, std::string_view wish) {
  node.name_ = pool_->Save(wish);
  while (!by_name_.emplace(node.name_, &node).second) {
    node.name_ = pool_->Save(absl::StrCat(wish, "_", ++last_suffix_[wish]));
  }
}

Node& Graph::Add(std::string_view name, std::string_view op, Node* place) {
  Node& node = NewNode({}, pool_->GetOp(op), place);
  ClaimName(node, name);
  return node;
}

void Graph::Remove(Node& node) {
  node.ClearEdges();
  if (!node.uses().empty()) {
    throw Failure("node '", node.name(), "' cannot be removed: '", node.uses().front().reader->name(), "' reads it");
  }
  CountEdit();
  by_name_.erase(node.name());
  (node.previous_ ? node.previous_->next_ : first_) = node.next_;
  (node.next_ ? node.next_->previous_ : last_) = node.previous_;
  node.content_ = {};
  node.removed_ = true;
}

void Graph::RemoveAll(absl::Span<Node* const> nodes) {
  for (Node* node : nodes) node->ClearEdges();
  for (Node* node : nodes) Remove(*node);
}

void Graph::Rename(Node& node, std::string_view name) {
  CountEdit();
  if (pool_->MayUseColocation()) former_names_.emplace(node.name(), &node);
  by_name_.erase(node.name());
  ClaimName(node, name);
}

void Graph::RenameAll(absl::FunctionRef<std::string(const Node&)> new_name) {
  CountEdit();
  const size_t count = size();
  by_name_.clear();
  by_name_.reserve(count);
  for (Node& node : *this) {
    if (pool_->MayUseColocation()) former_names_.emplace(node.name(), &node);
    ClaimName(node, new_name(node));
  }
}

void Graph::PassName(Node& old, Node& heir) {
  Remove(old);
  Rename(heir, old.name());
  heir.listing_ = old.listing_;
  if (heir.listed()) listed_ids_.push_back(heir.id());
}

void Graph::Reorder(absl::Span<Node* const> all_nodes) {
  first_ = last_ = nullptr;
  for (Node* node : all_nodes) {
    node->previous_ = std::exchange(last_, node);
    node->next_ = nullptr;
    (node->previous_ ? node->previous_->next_ : first_) = node;
  }
}

void Graph::MarkListedNodes() {
  for (int id : std::exchange(listed_ids_, {})) by_id_[id]->listing_ = {};
  const auto mark = [&](const std::vector<std::string>& names, bool fed) {
    for (const std::string& name : names) {
      const TensorName tensor = TensorName::Parse(name);
      Node* node = Find(tensor.node);
      if (!node) continue;
      listed_ids_.push_back(node->id());
      (fed ? node->listing_.fed : node->listing_.fetched) = true;
      node->listing_.cut |= &names == &interface_.inputs && interface_.inputs_are_required;
      node->listing_.higher_port |= tensor.port > 0;
    }
  };
  mark(interface_.inputs, /*fed=*/true);
  mark(interface_.asset_paths, /*fed=*/true);
  mark(interface_.outputs, /*fed=*/false);
  mark(interface_.initializers, /*fed=*/false);
}

void Graph::RepairColocation() {
  constexpr std::string_view kPrefix = "loc:@";
  if (!pool_->MayUseColocation()) return;
  for (Node& node : *this) {
    const Attr* attr = node.FindAttr(kColocationAttr);
    if (!attr) continue;
    const auto target_of = [&](std::string_view name) {
      const auto renamed = former_names_.find(name);
      return renamed != former_names_.end() && !renamed->second->removed() ? renamed->second : Find(name);
    };
    const auto is_current = [&](std::string_view entry) {
      return !absl::ConsumePrefix(&entry, kPrefix) || (target_of(entry) && target_of(entry)->name() == entry);
    };
    const auto& entries = attr->value->list().s();
    if (std::all_of(entries.begin(), entries.end(), is_current)) continue;

    AttrValue repaired;
    for (std::string_view entry : entries) {
      if (!absl::ConsumePrefix(&entry, kPrefix)) {
        repaired.mutable_list()->add_s(entry);
      } else if (const Node* target = target_of(entry)) {
        repaired.mutable_list()->add_s(absl::StrCat(kPrefix, target->name()));
      }
    }
    node.RemoveAttr(kColocationAttr);
    if (repaired.has_list()) node.SetAttr(kColocationAttr, repaired);
  }
  former_names_.clear();
}

void Graph::SetOtherFields(std::string fields) {
  producer_ = Parse<tensorflow::VersionDef>(wire::Find(fields, tensorflow::GraphDef::kVersionsFieldNumber)).producer();
  other_fields_ = std::move(fields);
}

void Graph::SetProducer(int version) {
  constexpr int kVersions = tensorflow::GraphDef::kVersionsFieldNumber;
  auto versions = Parse<tensorflow::VersionDef>(wire::Find(other_fields_, kVersions));
  versions.set_producer(version);
  std::string fields = wire::Without(other_fields_, kVersions);
  wire::AppendField(fields, kVersions, Serialize(versions));
  SetOtherFields(std::move(fields));
}

}  // namespace graph_transforms
