// Editor: checked graph edits, for users' own code. An edit that would leave a cycle, a node that TensorFlow refuses or
// a broken interface is an Error, and leaves the graph as it was.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cc/edit/checks.h"

namespace graph_transforms {

class Editor {
 public:
  // `matched` is the node at which a rule is being tried. New nodes then stand beside it and are named after it.
  explicit Editor(Rewriter& rw, Node* matched = nullptr) : rw_(rw), matched_(matched) {}

  Rewriter& rw() const { return rw_; }
  Graph& graph() const { return rw_.graph(); }
  // A rule must not match across a tensor that the caller can feed, so to a rule its node is a placeholder.
  bool Hides(const Node& node) const { return matched_ && node.fed(); }

  // Attributes that follow from the operands may be left out, and so may the name.
  Node& Add(std::string_view op, absl::Span<const Operand> operands, const std::map<std::string, AttrValue>& attrs,
            std::string_view name);
  Node& AddConst(const Tensor& value, std::string_view name);
  // As Rewriter::Replace, for any output of a node.
  void Replace(Output old, const Operand& replacement);
  void SetInput(Node& node, int slot, const Operand& operand);
  void SetAttr(Node& node, std::string_view key, const AttrValue& value);
  // For every reader of the constant. Its type and shape stay.
  void SetValue(Output constant, const Tensor& value);
  void Rename(Node& node, std::string_view name);
  // For a node that nothing reads.
  void Remove(Node& node);

  // Ends a rule's turn, by removing the nodes that it added and did not use.
  void FinishRule();

 private:
  void CheckNewName(std::string_view name) const;
  // The operand as a tensor that a node with these other inputs can read.
  Output Place(const Operand& operand, absl::Span<const Output> beside);
  void ReplaceOnePort(Output old, Output replacement);
  void ForgetShapesFrom(Node& node);

  Rewriter& rw_;
  Node* const matched_;
  std::vector<Node*> added_;  // By a rule.
  int64_t edits_from_adding_ = 0;
  const int64_t edits_at_start_ = rw_.graph().edits();
};

}  // namespace graph_transforms
