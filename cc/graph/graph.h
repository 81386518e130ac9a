// A GraphDef that is edited in place. These are the plain edits; rewriter.h has the ones that keep a graph's meaning.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "cc/graph/library.h"
#include "cc/graph/node.h"
#include "cc/graph/node_map.h"

namespace graph_transforms {

// What the graph's user feeds, fetches and runs. Names are "node" or "node:port".
struct Interface {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> initializers;  // Run once, before any output is fetched.
  std::vector<std::string> asset_paths;   // Fed by a SavedModel's loader.
  // Inputs that the user listed must be fed. Those taken from the model may have defaults, which then stay.
  bool inputs_are_required = false;
  // The inputs that were computed in the model as it was saved, and whose placeholders are ours.
  std::vector<std::string> cut_on_loading;
  // Names that the user listed stay as they are when a node is renamed. Those taken from the model follow it.
  bool outputs_are_listed = false;

  // How transforms have changed the interface, so that signatures and verification can follow.
  std::vector<std::pair<std::string, std::string>> renamed;
  std::vector<std::pair<std::string, Tensor>> frozen_inputs;

  // What the tensor that was called `name` before any transform is called now.
  std::string CurrentName(std::string_view name) const;
};

class Graph {
 public:
  class Iterator {
   public:
    explicit Iterator(Node* node) : node_(node) {}
    Node& operator*() const { return *node_; }
    bool operator!=(const Iterator& other) const { return node_ != other.node_; }
    void operator++() { node_ = node_->graph().After(*node_); }

   private:
    Node* node_;
  };

  explicit Graph(std::shared_ptr<Pool> pool = std::make_shared<Pool>()) : pool_(std::move(pool)) {}
  // A copy shares the weights and keeps the node ids.
  Graph(const Graph& other) : Graph(other.pool_) { *this = other; }
  Graph& operator=(const Graph& other);

  // In graph order. Nodes may be added and removed on the way.
  Iterator begin() const { return Iterator(NodeOrNull(first_)); }
  Iterator end() const { return Iterator(nullptr); }
  size_t size() const { return by_name_.size(); }
  std::vector<Node*> Nodes() const;

  Node& node(int id) const {
    return blocks_[static_cast<size_t>(id) / kBlockNodes][static_cast<size_t>(id) % kBlockNodes];
  }
  // Null for the last node.
  Node* After(const Node& node) const {
    Node* next = NodeOrNull(node.next_);
    while (next && next->removed()) next = NodeOrNull(next->next_);
    return next;
  }
  Node* Find(std::string_view name) const;
  // " Did you mean ...?", or nothing.
  std::string NearestNames(std::string_view name) const;
  // Fails with the nearest names. `role` says what the name is: "output", say.
  Node& Get(std::string_view name, std::string_view role) const;

  // The same for "node" or "node:port".
  Output GetTensor(std::string_view name, std::string_view role) const;

  // Adds a node under `name`, or under a variant of it if that is taken, before `place` or else at the end.
  Node& Add(std::string_view name, std::string_view op, Node* place = nullptr);
  // Nothing may read the node.
  void Remove(Node& node);
  // Nothing else may read the nodes.
  void RemoveAll(absl::Span<Node* const> nodes);
  // As in Add, a name that is taken is varied.
  void Rename(Node& node, std::string_view name);
  // Renames every node at once, so that old and new names may overlap.
  void RenameAll(absl::FunctionRef<std::string(const Node&)> new_name);
  // Removes `old`, and gives its name and listing to `heir`.
  void PassName(Node& old, Node& heir);
  void Reorder(absl::Span<Node* const> all_nodes);
  // Frees the removed nodes, if they are many. Neither ids nor pointers to nodes survive this.
  void Compact();

  Interface& interface() { return interface_; }
  const Interface& interface() const { return interface_; }
  // Brings each node's listing up to date with the interface. Names that are not in the graph are passed over.
  void MarkListedNodes();
  // Makes colocation constraints follow renamed nodes and forget removed ones.
  void RepairColocation();

  Pool& pool() const { return *pool_; }
  const std::shared_ptr<Pool>& shared_pool() const { return pool_; }
  Library& library() { return library_; }
  const Library& library() const { return library_; }

  // The encoded GraphDef fields other than nodes and the library: versions, debug_info and unknown ones.
  const std::string& other_fields() const { return other_fields_; }
  void SetOtherFields(std::string fields);
  int producer() const { return producer_; }
  void SetProducer(int version);

  // Goes up with every change.
  int64_t edits() const { return edits_; }
  void CountEdit() { ++edits_; }

 private:
  friend class GraphReader;
  friend class Snapshot;

  // Nodes are allocated in blocks, which never move.
  static constexpr size_t kBlockNodes = 64;

  // An entry of the index of names. It is hashed by its node's name, so the id may change.
  struct Named {
    mutable int id;
  };
  struct ByName {
    using is_transparent = void;
    std::string_view NameOf(std::string_view name) const { return name; }
    std::string_view NameOf(Named named) const { return graph->node(named.id).name(); }
    template <typename Key>
    size_t operator()(const Key& key) const {
      return absl::HashOf(NameOf(key));
    }
    template <typename A, typename B>
    bool operator()(const A& a, const B& b) const {
      return NameOf(a) == NameOf(b);
    }
    const Graph* graph;
  };

  int id_count() const { return blocks_.empty() ? 0 : blocks_.back().back().id() + 1; }
  Node* NodeOrNull(int id) const { return id == Node::kNone ? nullptr : &node(id); }
  int& NextOf(int id) { return id == Node::kNone ? first_ : node(id).next_; }
  int& PreviousOf(int id) { return id == Node::kNone ? last_ : node(id).previous_; }
  Node& Store(Node node);
  Node& NewNode(const Traits& traits, Node* place);
  void Insert(Node& node, int before);
  // False if another node has the name.
  bool TryName(Node& node, Texts::Id name);
  void ClaimName(Node& node, std::string_view wish);

  std::shared_ptr<Pool> pool_;
  mutable std::vector<std::vector<Node>> blocks_;
  absl::flat_hash_set<Named, ByName, ByName> by_name_{0, ByName{this}, ByName{this}};
  absl::flat_hash_map<std::string, int> last_suffix_;
  absl::flat_hash_map<std::string_view, int> former_names_;
  std::vector<int> listed_ids_;
  int first_ = Node::kNone, last_ = Node::kNone;
  Interface interface_;
  Library library_;
  std::string other_fields_;
  int producer_ = 0;
  int64_t edits_ = 0;
};

// These need the whole of Graph, and are too hot for a call.
inline std::string_view Node::name() const { return graph_->pool().texts()[name_]; }

inline Output PackedInput::Unpack(const Node& reader) const {
  Node& node = reader.graph().node(source);
  return {node, node.uses_[use_index].port};
}

inline Use PackedUse::Unpack(const Node& source) const { return {&source.graph().node(reader), slot, port}; }

}  // namespace graph_transforms
