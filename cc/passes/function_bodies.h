// Applies the rules inside a graph's functions, such as the bodies of its loops and conditionals.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cc/rewrite/call_site.h"
#include "cc/rewrite/rule.h"

namespace graph_transforms {

// Use one for a graph and all its functions, however deeply nested: it limits their total work.
class FunctionSimplifier {
 public:
  // `simplify` gets each body as a graph whose inputs are the arguments, and whose outputs are the results and the
  // nodes that change state.
  FunctionSimplifier(const Graph& graph, Rule::Target target, std::function<void(Rewriter&)> simplify);

  // Gives an If, Case or While functions of its own, simplified for its constants and its shapes.
  void Specialize(Node& node, Rewriter& rw);
  // Simplifies, as they are, the functions that other nodes run, such as calls that were not inlined.
  void SimplifyOthers(Rewriter& rw);

 private:
  enum Weights { kKeepWeightsOutside, kPassWeightsIn };
  // What came of simplifying some bodies.
  struct Outcome {
    std::vector<std::string> declined;
    std::map<std::string, int64_t> rule_counts;
  };

  std::optional<Outcome> SpecializeOnce(const CallSite& site, Rewriter& rw, Weights weights);
  // Takes the function's size from `nodes_left_`, or returns false if it is too large.
  bool Afford(const Function& function, const Library& library);
  void SimplifyBody(FunctionBody& body, Graph& outer, Outcome& outcome);

  const Rule::Target target_;
  const std::function<void(Rewriter&)> simplify_;
  int64_t nodes_left_;
  // The sites that specializing does not change, keyed by all that it depends on, so that they are not tried again.
  absl::flat_hash_map<std::string, Outcome> settled_;
};

// The rule that calls Specialize. With a null simplifier it cannot be applied, and only gives its name and help.
Rule SpecializingRule(FunctionSimplifier* simplifier);

}  // namespace graph_transforms
