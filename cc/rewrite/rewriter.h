// Rewriter: the graph edits that rules and transforms are made of. They take care of listed tensors, control edges,
// loops and branches, devices, unique names and shared constants, so that a rule need not.
//
// A rule matches, then checks, then edits. If a check fails it calls Decline, which is not an error.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cc/graph/graph.h"
#include "cc/graph/origin.h"
#include "cc/graph/ports.h"
#include "cc/rewrite/conditions.h"
#include "cc/rewrite/effects.h"
#include "cc/rewrite/shapes.h"

namespace graph_transforms {

struct Declined {
  std::string_view node;
  std::string reason;
};

// The value of a tensor that is a Const, perhaps behind Identity nodes, and that the caller cannot feed.
std::optional<Tensor> ConstantOf(Output output);
// The same, as integers. Empty if it is not an integer constant.
std::vector<int64_t> ConstantInts(Output output);
// The same, for a float tensor with one element.
std::optional<double> ConstantFloat(Output output);

// Whether the tensor is a constant with this one element, of a float or integer type, and of rank 0.
bool IsScalar(Output output, double value);

// Whether the node is not listed, and its only data edge goes to `reader`.
bool IsPrivateTo(const Node& node, const Node& reader);
// The same for a constant operand, and for each node between it and its Const.
bool IsPrivateConstant(Output constant, const Node& reader);

class Rewriter {
 public:
  explicit Rewriter(Graph& graph) : graph_(graph) { MarkTensorsUpdatedInPlace(graph); }

  Graph& graph() const { return graph_; }
  Conditions& conditions();
  Effects& effects();
  Shapes& shapes();
  // Shapes follow every edit. Conditions and effects stay true under rewrites that keep every tensor's meaning; after
  // others, call this.
  void ForgetAnalyses();

  // Calls `rule` once on each node with one of these ops that the caller does not feed, sources first.
  void Apply(std::initializer_list<std::string_view> ops, absl::FunctionRef<void(Node&)> rule);

  template <typename... Words>
  void Decline(const Node& node, const Words&... words) {
    declined_.push_back({node.name(), absl::StrCat(words...)});
  }
  std::vector<Declined>& declined() { return declined_; }
  // How often each rule has rewritten something.
  std::map<std::string, int64_t>& rule_counts() { return rule_counts_; }

  // Makes the readers of `old` read an equal tensor instead, and removes what only `old` needed. Only output 0 of `old`
  // may be in use. A newly made replacement takes over its name. The control dependencies of removed nodes are kept.
  void Replace(Node& old, Output replacement);

  // A new node that stands just before `like`, on its device.
  Node& AddNode(Node& like, std::string_view name, std::string_view op, absl::Span<const Output> inputs);
  // A new Const, which is also in the same loop or branch as `like`.
  Node& AddConst(Node& like, std::string_view name, const Tensor& value);

  // Changes a node's op and data inputs. It keeps its name, device, readers and control inputs, but no attributes.
  Node& Become(Node& node, std::string_view op, absl::Span<const Output> inputs);
  void BecomeConst(Node& node, const Tensor& value);
  // Gives `reader` another value for a constant input. Others that read the constant keep the old one.
  void SetConstantInput(Node& reader, int slot, const Tensor& value);

  // Adds the control inputs of `from` to `node`.
  void InheritControls(Node& node, Node& from);
  // The same for a constant operand and its Identity nodes, whose control inputs must outlast folding its value in.
  void InheritConstantControls(Node& node, Output constant);
  // Makes `node` wait for a tensor. It adds an Identity where a plain control edge would not do, as such an edge cannot
  // tell a Switch's ports apart, or wait for a feed.
  void WaitFor(Node& node, Output tensor);
  // Adds what control edges it takes to put `node` in each loop and branch that the data inputs of `like` are in.
  void KeepInsideWith(Node& node, const Node& like);
  // Puts `node` in the same loops and branches as a tensor, by a control edge from an early ancestor that is in them.
  void KeepInside(Node& node, Output tensor);
  // Removes the node's control inputs for which `unwanted` holds, except those that hold it in its loop or branch.
  void RemoveControls(Node& node, absl::FunctionRef<bool(Node& source)> unwanted);
  // Makes `node` run under the same terms as `replaced`: after its control inputs and after any side effects that it
  // depends on, and in its loops and branches.
  void StandInFor(Node& node, Node& replaced);

  // Removes a node whose output k is its input k; readers get that input, and the node's control inputs.
  // Where that would change the graph's meaning it leaves the node, and returns why.
  std::optional<std::string_view> Bypass(Node& node);
  // Removes an Identity that is the only reader of its source. The source takes over its name, readers and controls.
  void MergeIntoSource(Node& identity);
  // Replaces the control edges out of the node with edges from what it waits for.
  void ReleaseWaiters(Node& node);
  // Removes a node that no one reads data from, after ReleaseWaiters.
  void Dissolve(Node& node);
  // Removes the node if nothing needs it any more, and likewise what it read.
  void RemoveIfUnused(Node& node);

 private:
  std::vector<Node*> ControlsToPassOn(Node& node, size_t heirs);
  std::vector<Output> RemoveUnusedBehind(std::vector<Output> tensors, Node& heir);

  Graph& graph_;
  std::unique_ptr<Conditions> conditions_;
  std::unique_ptr<Effects> effects_;
  std::unique_ptr<Shapes> shapes_;
  NodeMap<std::vector<Node*>> anchors_;
  std::vector<Declined> declined_;
  std::map<std::string, int64_t> rule_counts_;
};

}  // namespace graph_transforms
