#include "cc/graph/graph.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "cc/graph/proto.h"
#include "tensorflow/core/framework/graph.pb.h"

namespace graph_transforms {

Node::Node(Graph& graph, const Node& original)
    : graph_(&graph),
      traits_(original.traits_),
      id_(original.id_),
      previous_(original.previous_),
      next_(original.next_),
      listing_(original.listing_),
      name_(original.name_),
      small_content_(original.small_content_),
      inputs_(original.inputs_),
      uses_(original.uses_),
      rare_(original.rare_ ? std::make_unique<Rare>(*original.rare_) : nullptr) {}

std::string Interface::CurrentName(std::string_view name) const {
  std::string current(name);
  for (const auto& [from, to] : renamed) {
    if (TensorName::Parse(current).node == from) current.replace(0, from.size(), to);
  }
  return current;
}

Graph& Graph::operator=(const Graph& other) {
  if (this == &other) return *this;
  pool_ = other.pool_;
  blocks_.clear();
  by_name_.clear();
  by_name_.reserve(other.size());
  for (int id = 0; id < other.id_count(); ++id) {
    if (!Store(Node(*this, other.node(id))).removed()) by_name_.insert({id});
  }
  former_names_ = other.former_names_;
  last_suffix_ = other.last_suffix_;
  listed_ids_ = other.listed_ids_;
  first_ = other.first_;
  last_ = other.last_;
  interface_ = other.interface_;
  library_ = other.library_;
  other_fields_ = other.other_fields_;
  producer_ = other.producer_;
  edits_ = other.edits_;
  return *this;
}

std::vector<Node*> Graph::Nodes() const {
  std::vector<Node*> nodes;
  nodes.reserve(size());
  for (Node& node : *this) nodes.push_back(&node);
  return nodes;
}

Node* Graph::Find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &node(found->id);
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

Node& Graph::Store(Node node) {
  if (node.id() % kBlockNodes == 0) blocks_.emplace_back().reserve(kBlockNodes);
  return blocks_.back().emplace_back(std::move(node));
}

void Graph::Insert(Node& node, int before) {
  node.next_ = before;
  node.previous_ = std::exchange(PreviousOf(before), node.id());
  NextOf(node.previous_) = node.id();
}

Node& Graph::NewNode(const Traits& traits, Node* place) {
  CountEdit();
  if (place && place->removed()) place = After(*place);
  Node& node = Store(Node(*this, id_count(), traits));
  Insert(node, place ? place->id() : Node::kNone);
  return node;
}

bool Graph::TryName(Node& node, Texts::Id name) {
  node.name_ = name;
  return by_name_.insert({node.id()}).second;
}

void Graph::ClaimName(Node& node, std::string_view wish) {
  Texts::Id name = pool_->texts().Add(wish);
  while (!TryName(node, name)) name = pool_->texts().Add(absl::StrCat(wish, "_", ++last_suffix_[wish]));
}

Node& Graph::Add(std::string_view name, std::string_view op, Node* place) {
  Node& node = NewNode(pool_->GetTraits({&pool_->GetOp(op), {}, {}}), place);
  ClaimName(node, name);
  return node;
}

void Graph::Remove(Node& node) {
  if (node.removed()) return;
  node.ClearEdges();
  if (!node.uses().empty()) {
    throw Failure("node '", node.name(), "' cannot be removed: '", node.uses().front().reader->name(), "' reads it");
  }
  CountEdit();
  by_name_.erase(node.name());
  NextOf(node.previous_) = node.next_;
  PreviousOf(node.next_) = std::exchange(node.previous_, Node::kRemoved);
  node.SetContent({});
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
  Remove(old);
  Rename(heir, old.name());
  heir.listing_ = old.listing_;
  if (heir.listed()) listed_ids_.push_back(heir.id());
}

void Graph::Reorder(absl::Span<Node* const> all_nodes) {
  first_ = last_ = Node::kNone;
  for (Node* node : all_nodes) Insert(*node, Node::kNone);
}

void Graph::Compact() {
  // It takes a pass over all nodes, which only the removal of a fair share of them pays for.
  const int old_count = id_count();
  if (old_count - size() <= size() / 8) return;
  std::vector<int> new_ids(old_count, Node::kNone);
  for (int id = 0, count = 0; id < old_count; ++id) {
    if (!node(id).removed()) new_ids[id] = count++;
  }
  const auto renumber = [&](int& id) { id = id == Node::kNone ? id : new_ids[id]; };
  for (int id = 0; id < old_count; ++id) {
    if (new_ids[id] == Node::kNone) continue;
    node(id).ForEachId(renumber);
    if (new_ids[id] != id) node(new_ids[id]) = std::move(node(id));
  }
  for (size_t count = old_count; count > size(); --count) {
    blocks_.back().pop_back();
    if (blocks_.back().empty()) blocks_.pop_back();
  }
  for (const Named& named : by_name_) renumber(named.id);
  for (auto& [name, id] : former_names_) renumber(id);
  for (int& id : listed_ids_) renumber(id);
  listed_ids_.erase(std::remove(listed_ids_.begin(), listed_ids_.end(), Node::kNone), listed_ids_.end());
  renumber(first_);
  renumber(last_);
}

void Graph::MarkListedNodes() {
  for (int id : std::exchange(listed_ids_, {})) node(id).listing_ = {};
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
      Node* target = renamed == former_names_.end() ? nullptr : NodeOrNull(renamed->second);
      return target && !target->removed() ? target : Find(name);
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
