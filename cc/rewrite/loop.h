// Loop: what can be told about a While without running it, such as its invariants and its number of steps.
// A tensor is "inner" if it belongs to the loop's condition or body, and "outer" if to the graph around it.
#pragma once

#include <optional>

#include "cc/rewrite/call_site.h"
#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// A snapshot: make a new one after the node is edited.
class Loop {
 public:
  // Nothing unless the node is a While that may be edited.
  static std::optional<Loop> Of(Node& node);

  const CallSite& site() const { return site_; }
  Node& node() const { return site_.node(); }
  const FunctionBody& condition() const { return *condition_; }
  const FunctionBody& body() const { return *body_; }

  // A variable is known by its position, which is the same among the inputs, arguments, results and outputs.
  int variable_count() const { return site_.argument_count(); }
  std::optional<int> VariableOf(Output inner) const;
  // The outer tensor that the variable starts as, and the inner one that it becomes in each step.
  Output Start(int variable) const { return OriginOf(site_.argument(variable)); }
  Output Next(int variable) const { return OriginOf(body_->results[variable]->input(0)); }
  bool IsInvariant(int variable) const { return VariableOf(Next(variable)) == variable; }
  // The nodes outside that read the variable's final value.
  std::vector<Node*> FinalReaders(int variable) const;

  // An inner tensor is "fixed" if it is a constant or an invariant. This gives its Const, or the outer tensor that is
  // passed for the invariant; nothing for any other tensor.
  std::optional<Output> Fixed(Output inner) const;
  // Unknown for a tensor that is not fixed.
  PartialShape ShapeOfFixed(Rewriter& rw, Output inner) const;
  // Whether an inner tensor is a variable that is 0 in the first step, 1 in the second, and so on.
  bool IsStepNumber(Output inner) const;
  // For a loop whose condition is `step number < n`, with n fixed: Fixed(n).
  std::optional<Output> Limit() const;
  bool CertainlyRuns() const;

  // Copies an inner node to just before the loop, where it reads these outer tensors.
  Node& CopyOut(Rewriter& rw, const Node& inner, absl::Span<const Output> inputs) const;
  // An outer tensor with the value of one that is Fixed.
  Output Outside(Rewriter& rw, Output inner) const;

 private:
  explicit Loop(const CallSite& site)
      : site_(site),
        condition_(&site.function(CallSite::kCondition).body()),
        body_(&site.function(CallSite::kBody).body()) {}

  CallSite site_;
  const FunctionBody *condition_, *body_;
};

// The value of a constant integer scalar.
std::optional<int64_t> ConstantScalar(Output tensor);

}  // namespace graph_transforms
