// In a v1 graph nothing but its edges says which loop or branch a node is in: it runs where and when all its inputs
// arrive. This works out, for any tensor, the loops and branches that it is inside.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "cc/graph/graph.h"
#include "cc/graph/order.h"

namespace graph_transforms {

class Conditions {
 public:
  // Stands for a set of terms, all of which must hold for a tensor to exist.
  using Id = int;
  static constexpr Id kAlways = 0;

  explicit Conditions(const Graph& graph) : graph_(graph) { Intern({}); }

  // With kControlPort, the condition under which the node runs.
  Id Of(Output output);
  Id OfDataInputs(const Node& node);
  Id Both(Id a, Id b);
  // False if that is not certain.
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
