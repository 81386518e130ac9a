// The function library of a graph: the functions that its calls, conditionals and loops run.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "cc/graph/node.h"

namespace graph_transforms {

// The body of a function as a graph: its arguments are _Arg nodes and its results _Retval nodes.
struct FunctionBody {
  std::unique_ptr<Graph> graph;
  std::vector<Node*> arguments;
  std::vector<Node*> results;
  std::vector<std::pair<std::string_view, Node*>> control_results;
  // If not empty, why the edges or arguments could not be worked out. The nodes themselves are still right.
  std::string problem;
};

// A function stays encoded until someone looks inside.
class Function {
 public:
  Function(std::shared_ptr<Pool> pool, Blob encoded);

  std::string_view name() const;
  const OpDef& signature() const { return *signature_; }
  const Blob& encoded() const { return encoded_; }
  const FunctionBody& body() const;
  FunctionBody CopyBody() const;

 private:
  std::shared_ptr<Pool> pool_;
  Blob encoded_;
  const OpDef* signature_;
  mutable std::shared_ptr<const FunctionBody> body_;
};

class Library {
 public:
  const std::vector<std::shared_ptr<const Function>>& functions() const { return functions_; }
  const Function* Find(std::string_view name) const;
  std::string FreeName(std::string_view wish) const;
  // Replaces a function of the same name.
  void Add(std::shared_ptr<const Function> function);

  // Calls `visit` on each function that the node calls or names in an attribute.
  void ForEachReferenced(const Node& node, absl::FunctionRef<void(const Function&)> visit) const;
  // The functions that the graph needs, directly or through others.
  std::vector<const Function*> NeededBy(const Graph& graph) const;
  void KeepOnlyNeededBy(const Graph& graph);

  // The encoded FunctionDefLibrary fields other than functions.
  std::string other_fields;

 private:
  std::vector<std::shared_ptr<const Function>> functions_;
  absl::flat_hash_map<std::string_view, size_t> index_;
};

}  // namespace graph_transforms
