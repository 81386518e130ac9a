// Interface: the tensors that a graph's caller feeds, fetches and runs, which are called "listed". It points at their
// nodes, so it stays right when they are renamed or replaced.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cc/graph/node.h"

namespace graph_transforms {

class Interface {
 public:
  enum Part {
    kInputs,
    kOutputs,
    kInitializers,  // Run once, before any output is fetched.
    kAssetPaths,    // Fed by a SavedModel's loader.
  };

  explicit Interface(Graph& graph) : graph_(graph) {}
  Interface(const Interface&) = delete;

  // Lists "node" or "node:port". A name that is not in the graph yet stays "pending" until a transform makes it.
  void Add(Part part, std::string_view name);
  void Set(Part part, const std::vector<std::string>& names);
  void Clear();
  // Looks for the pending names again.
  void FindPending();

  bool empty(Part part) const { return listed_[part].empty(); }
  // These leave out what is pending.
  std::vector<Output> Tensors(Part part) const;
  std::vector<Node*> Nodes(Part part) const;
  // What the tensors are called now.
  std::vector<std::string> Names(Part part) const;
  // What they were called when they were listed, which is how signatures and the untransformed model know them.
  const std::vector<std::string>& ListedNames(Part part) const { return listed_[part]; }
  // The present name of the tensor that was listed under this one. A name that was never listed is returned as it is.
  std::string CurrentName(std::string_view listed_name) const;

  // Inputs that the user listed must be fed. Those taken from the model may have defaults, which then stay.
  bool inputs_are_required() const { return inputs_are_required_; }
  void RequireInputs(bool required);

  // Records that a placeholder now always has this value, and so is no longer an input.
  void FreezeInput(Node& placeholder, const Tensor& value);
  // By the names under which they were listed.
  const std::vector<std::pair<std::string, Tensor>>& frozen_inputs() const { return frozen_inputs_; }

  // Whether the user chose the outputs.
  bool outputs_are_listed = false;
  // The inputs, by listed name, that the saved model computed and that loading replaced with placeholders.
  std::vector<std::string> cut_on_loading;

 private:
  friend class Graph;

  // `other` belongs to the graph of which this one's is a copy.
  void CopyFrom(const Interface& other);
  // For when `heir` takes the place of a listed node.
  void Replace(Node& old, Node& heir);
  Node* NodeOf(std::string_view listed_name) const;
  void Mark(Part part, std::string_view name);
  void MarkAll();

  Graph& graph_;
  std::array<std::vector<std::string>, 4> listed_;
  // Both ways between a listed node and the name that it had when it was listed.
  absl::flat_hash_map<std::string, Node*> node_of_name_;
  absl::flat_hash_map<Node*, std::vector<std::string>> names_of_node_;
  std::vector<std::pair<std::string, Tensor>> frozen_inputs_;
  bool inputs_are_required_ = false;
  bool has_pending_ = false;
};

}  // namespace graph_transforms
