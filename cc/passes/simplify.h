// The core of optimize_for_inference: applies every rule until none applies.
#pragma once

#include <string>
#include <vector>

#include "cc/rewrite/rule.h"

namespace graph_transforms {

struct SimplifyOptions {
  Rule::Target target = Rule::kPortable;
  std::vector<std::string> skipped;  // Names of rules.
  // The user's own rules. They are tried first, and take the place of any with the same name.
  std::vector<Rule> added = {};
};

// All the rules, in the order in which they are tried. Use them only for their names and help; do not apply them.
std::vector<Rule> DescribeRules(const std::vector<Rule>& added);

// Afterwards no rule applies anywhere in the graph or its functions, and it has only what its interface needs.
void Simplify(Rewriter& rw, const SimplifyOptions& options);

}  // namespace graph_transforms
