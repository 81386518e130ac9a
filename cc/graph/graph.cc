#include "cc/graph/graph.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "cc/graph/proto.h"
#include "tensorflow/core/framework/graph.pb.h"

namespace graph_transforms {

EditListener::EditListener(const Graph& graph) : watched_(graph) { graph.listeners_.push_back(this); }

EditListener::~EditListener() {
  std::vector<EditListener*>& all = watched_.listeners_;
  all.erase(std::find(all.begin(), all.end(), this));
}

Graph& Graph::operator=(const Graph& other) {
  if (this == &other) return *this;
  pool_ = other.pool_;
  by_id_.clear();
  by_id_.resize(other.by_id_.size());
  by_name_.clear();
  by_name_.reserve(other.size());
  first_ = last_ = nullptr;
  for (const Node& original : other) {
    Node& node = *(by_id_[original.id()] = std::unique_ptr<Node>(new Node(original)));
    node.graph_ = this;
    Insert(node, nullptr);
    by_name_.insert(&node);
  }
  const auto redirect = [&](Node*& original) { original = by_id_[original->id()].get(); };
  for (Node& node : *this) {
    for (Input& edge : node.inputs_) redirect(edge.node);
    for (Input& edge : node.controls_) redirect(edge.node);
    for (Use& use : node.uses_) redirect(use.reader);
  }
  former_names_ = other.former_names_;
  last_suffix_ = other.last_suffix_;
  interface_.CopyFrom(other.interface_);
  library_ = other.library_;
  other_fields_ = other.other_fields_;
  producer_ = other.producer_;
  edits_ = other.edits_;
  return *this;
}

Node* Graph::After(const Node& node) {
  Node* next = node.next_;
  while (next && next->removed()) next = next->next_;
  return next;
}

std::vector<Node*> Graph::Nodes() const {
  std::vector<Node*> nodes;
  nodes.reserve(size());
  for (Node& node : *this) nodes.push_back(&node);
  return nodes;
}

Node* Graph::Find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : *found;
}

Node* Graph::FindById(int id) const {
  Node* node = static_cast<size_t>(id) < by_id_.size() ? by_id_[id].get() : nullptr;
  return node && !node->removed() ? node : nullptr;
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

void Graph::Insert(Node& node, Node* before) {
  node.next_ = before;
  node.previous_ = std::exchange(before ? before->previous_ : last_, &node);
  (node.previous_ ? node.previous_->next_ : first_) = &node;
}

Node& Graph::NewNode(std::string_view op, Node* place) {
  Node& node = *by_id_.emplace_back(new Node(*this, by_id_.size(), pool_->GetOp(op)));
  Insert(node, place && place->removed() ? After(*place) : place);
  NoteChange(node);
  return node;
}

bool Graph::TryName(Node& node, std::string_view name) {
  node.name_ = pool_->Save(name);
  return by_name_.insert(&node).second;
}

void Graph::ClaimName(Node& node, std::string_view wish) {
  if (TryName(node, wish)) return;
  for (int& suffix = last_suffix_[wish]; !TryName(node, absl::StrCat(wish, "_", ++suffix));) continue;
}

Node& Graph::Add(std::string_view name, std::string_view op, Node* place) {
  Node& node = NewNode(op, place);
  ClaimName(node, name);
  return node;
}

void Graph::Remove(Node& node) {
  if (node.removed()) return;
  if (node.roles().fed || node.roles().fetched)
    throw Failure("node '", node.name(), "' cannot be removed: it is a listed input or output");
  for (const auto& use : node.uses()) {
    if (use.reader == &node) continue;
    throw Failure("node '", node.name(), "' cannot be removed: '", use.reader->name(), "' reads it");
  }
  node.ClearEdges();
  CountEdit();
  by_name_.erase(node.name());
  (node.previous_ ? node.previous_->next_ : first_) = node.next_;
  (node.next_ ? node.next_->previous_ : last_) = node.previous_;
  node.removed_ = true;
  node.content_ = {};
}

void Graph::RemoveAll(absl::Span<Node* const> nodes) {
  for (Node* node : nodes) node->ClearEdges();
  for (Node* node : nodes) Remove(*node);
}

void Graph::Rename(Node& node, std::string_view name) {
  CountEdit();
  if (pool_->MayUseColocation()) former_names_.emplace(node.name(), node.id());
  by_name_.erase(node.name());
  ClaimName(node, name);
}

void Graph::RenameAll(absl::FunctionRef<std::string(const Node&)> new_name) {
  CountEdit();
  const size_t count = size();
  by_name_.clear();
  by_name_.reserve(count);
  for (Node& node : *this) {
    if (pool_->MayUseColocation()) former_names_.emplace(node.name(), node.id());
    ClaimName(node, new_name(node));
  }
}

void Graph::PassName(Node& old, Node& heir) {
  interface_.Replace(old, heir);
  Remove(old);
  Rename(heir, old.name());
}

void Graph::SwapNames(Node& listed, Node& other) {
  CountEdit();
  interface_.Replace(listed, other);
  by_name_.erase(&listed);
  by_name_.erase(&other);
  std::swap(listed.name_, other.name_);
  by_name_.insert({&listed, &other});
}

void Graph::Reorder(absl::Span<Node* const> all_nodes) {
  first_ = last_ = nullptr;
  for (Node* node : all_nodes) Insert(*node, nullptr);
}

void Graph::CheckConsistency() const {
  size_t nodes = 0, edges = 0, uses = 0;
  for (const Node& node : *this) {
    bool sound = Find(node.name()) == &node;
    for (absl::Span<const Input> list : {node.inputs(), node.controls()}) {
      for (const Input& edge : list) {
        const size_t index = edge.use_index;
        const Use use = !edge->removed() && index < edge->uses().size() ? edge->uses()[index] : Use{};
        sound &= use.reader == &node && use.slot == &edge - list.data() && use.port == edge.port;
      }
      edges += list.size();
    }
    if (!sound) throw Failure("the name or the edges of node '", node.name(), "' are out of step with the graph");
    ++nodes;
    uses += node.uses().size();
  }
  if (nodes != size() || edges != uses) throw Failure("the graph's indexes are out of step with its nodes");
}

void Graph::RepairColocation() {
  constexpr std::string_view kPrefix = "loc:@";
  if (!pool_->MayUseColocation()) return;
  for (Node& node : *this) {
    const Attr* attr = node.FindAttr(kColocationAttr);
    if (!attr) continue;
    const auto target_of = [&](std::string_view name) {
      const auto renamed = former_names_.find(name);
      Node* target = renamed == former_names_.end() ? nullptr : FindById(renamed->second);
      return target ? target : Find(name);
    };
    const auto is_current = [&](std::string_view entry) {
      return !absl::ConsumePrefix(&entry, kPrefix) || (target_of(entry) && target_of(entry)->name() == entry);
    };
    const auto& entries = attr->value->list().s();
    if (std::all_of(entries.begin(), entries.end(), is_current)) continue;

    AttrValue repaired;
    for (std::string_view entry : entries) {
      if (!absl::ConsumePrefix(&entry, kPrefix)) {
        repaired.mutable_list()->add_s(std::string(entry));
      } else if (const Node* target = target_of(entry)) {
        repaired.mutable_list()->add_s(absl::StrCat(kPrefix, target->name()));
      }
    }
    if (repaired.has_list()) {
      node.SetAttr(kColocationAttr, repaired);
    } else {
      node.RemoveAttr(kColocationAttr);
    }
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
