// Graph: a GraphDef in memory, edited in place. Its edits are low-level; Rewriter has those that keep its meaning.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "cc/graph/interface.h"
#include "cc/graph/library.h"
#include "cc/graph/node.h"
#include "cc/graph/node_map.h"

namespace graph_transforms {

// Is told of each edit to a graph. The calls come in the middle of the edit, so they should only record it.
class EditListener {
 public:
  explicit EditListener(const Graph& graph);
  EditListener(const EditListener&) = delete;
  virtual ~EditListener();

  // The node is new, or has another op, attribute, value or incoming edge.
  virtual void OnChange(Node& node) = 0;
  // An edge out of the node has gone.
  virtual void OnLostReader(Node&) {}

 private:
  const Graph& watched_;
};

class Graph {
 public:
  class Iterator {
   public:
    explicit Iterator(Node* node) : node_(node) {}
    Node& operator*() const { return *node_; }
    bool operator!=(const Iterator& other) const { return node_ != other.node_; }
    void operator++() { node_ = After(*node_); }

   private:
    Node* node_;
  };

  explicit Graph(std::shared_ptr<Pool> pool = std::make_shared<Pool>()) : pool_(std::move(pool)) {}
  // A copy shares the weights and keeps the node ids. Assigning to a graph invalidates all pointers to its nodes.
  Graph(const Graph& other) : Graph(other.pool_) { *this = other; }
  Graph& operator=(const Graph& other);

  // In graph order, which is that of the file. Nodes may be added and removed on the way.
  Iterator begin() const { return Iterator(first_); }
  Iterator end() const { return Iterator(nullptr); }
  size_t size() const { return by_name_.size(); }
  std::vector<Node*> Nodes() const;
  // Null for the last node.
  static Node* After(const Node& node);

  // These two give null for a node that is not, or no longer, in the graph.
  Node* Find(std::string_view name) const;
  Node* FindById(int id) const;
  // For an error message: " Did you mean ...?", or empty if no node has a similar name.
  std::string NearestNames(std::string_view name) const;
  // Fails if there is no such node, and suggests similar names. `role`, such as "output", goes into the message.
  Node& Get(std::string_view name, std::string_view role) const;
  // The same for "node" or "node:port".
  Output GetTensor(std::string_view name, std::string_view role) const;

  // Adds a node under `name`, or under a variant of it if that is taken, before `place` or else at the end.
  Node& Add(std::string_view name, std::string_view op, Node* place = nullptr);
  // Fails if another node reads it, or if it is in the interface.
  void Remove(Node& node);
  // The nodes may read one another.
  void RemoveAll(absl::Span<Node* const> nodes);
  // If the name is taken, the node gets a variant of it.
  void Rename(Node& node, std::string_view name);
  // Renames every node at once, so that old and new names may overlap.
  void RenameAll(absl::FunctionRef<std::string(const Node&)> new_name);
  // Removes `old`, and gives its name and its place in the interface to `heir`, which must not be listed itself.
  void PassName(Node& old, Node& heir);
  // Swaps the names of two nodes. `other` also takes the place of `listed` in the interface.
  void SwapNames(Node& listed, Node& other);
  void Reorder(absl::Span<Node* const> all_nodes);

  Interface& interface() { return interface_; }
  const Interface& interface() const { return interface_; }
  // Makes colocation constraints follow renamed nodes and forget removed ones.
  void RepairColocation();
  // Fails unless both ends of every edge, and the index of names, agree. Only a fault in this tool can break that.
  void CheckConsistency() const;

  Pool& pool() const { return *pool_; }
  const std::shared_ptr<Pool>& shared_pool() const { return pool_; }
  Library& library() { return library_; }
  const Library& library() const { return library_; }

  // The encoded GraphDef fields other than nodes and the library: versions, debug_info and unknown ones.
  const std::string& other_fields() const { return other_fields_; }
  void SetOtherFields(std::string fields);
  int producer() const { return producer_; }
  void SetProducer(int version);

  // A count of the changes so far. Comparing it before and after tells whether anything changed.
  int64_t edits() const { return edits_; }
  // For a change that is not to a node.
  void CountEdit() { ++edits_; }

 private:
  friend class EditListener;
  friend class GraphReader;
  friend class Node;

  // Lets a set of nodes be searched by name.
  struct ByName {
    using is_transparent = void;
    static std::string_view NameOf(std::string_view name) { return name; }
    static std::string_view NameOf(const Node* node) { return node->name(); }
    template <typename Key>
    size_t operator()(const Key& key) const {
      return absl::HashOf(NameOf(key));
    }
    template <typename A, typename B>
    bool operator()(const A& a, const B& b) const {
      return NameOf(a) == NameOf(b);
    }
  };

  void NoteChange(Node& node) {
    ++edits_;
    for (EditListener* listener : listeners_) listener->OnChange(node);
  }
  Node& NewNode(std::string_view op, Node* place);
  void Insert(Node& node, Node* before);
  // False if another node has the name.
  bool TryName(Node& node, std::string_view name);
  void ClaimName(Node& node, std::string_view wish);

  std::shared_ptr<Pool> pool_;
  std::vector<std::unique_ptr<Node>> by_id_;
  absl::flat_hash_set<Node*, ByName, ByName> by_name_;
  absl::flat_hash_map<std::string, int> last_suffix_;
  absl::flat_hash_map<std::string_view, int> former_names_;  // With the node's id; for RepairColocation.
  Node *first_ = nullptr, *last_ = nullptr;
  Interface interface_{*this};
  Library library_;
  std::string other_fields_;
  int producer_ = 0;
  int64_t edits_ = 0;
  mutable std::vector<EditListener*> listeners_;
};

}  // namespace graph_transforms
