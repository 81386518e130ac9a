// Works out which v1 loops and branches (Enter, Switch, Merge) each tensor is inside. Only the edges tell: a node runs
// where and when all its inputs arrive.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "cc/graph/graph.h"
#include "cc/graph/order.h"

namespace graph_transforms {

class Conditions {
 public:
  // Identifies a condition: a set of terms, such as "this predicate is true", that all hold when a tensor is computed.
  using Id = int;
  static constexpr Id kAlways = 0;

  explicit Conditions(const Graph& graph) : graph_(graph) { Intern({}); }

  // With kControlPort, the condition under which the node runs.
  Id Of(Output output);
  Id OfDataInputs(const Node& node);
  Id Both(Id a, Id b);
  // Whether `wanted` is certain to hold whenever `given` does.
  bool Implies(Id given, Id wanted) const;
  bool IsConditional(Output output) { return Of(output) != kAlways; }

 private:
  enum Kind { kIfFalse, kIfTrue, kInFrame, kOpaque };
  using Term = std::tuple<int, int, Kind>;  // A predicate's node and port, a frame, or a node with its own rule.
  using Terms = std::vector<Term>;          // Sorted.

  Id Work(const Node& node);
  Id OfKnown(Output output);
  Id OfMerge(const Node& merge);
  Id OfExit(const Node& exit, Id inside);
  Term FrameOf(const Node& enter);
  Id Intern(Terms terms);
  Id With(Id id, Term term) { return Both(id, Intern({term})); }
  Id Without(Id id, Term term);

  const Graph& graph_;
  PostOrder walk_;
  NodeMap<Id> of_node_;
  std::map<Terms, Id> ids_;
  std::vector<const Terms*> terms_;
  std::map<std::string_view, int> frames_;
};

}  // namespace graph_transforms
