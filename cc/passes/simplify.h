// The loop behind optimize_for_inference: every rule, until none applies.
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

// The one table of rules, in the order in which they are tried. These are for their names and help alone.
std::vector<Rule> DescribeRules(const std::vector<Rule>& added);

// Afterwards no rule applies anywhere in the graph or its functions, and it has only what its interface needs.
void Simplify(Rewriter& rw, const SimplifyOptions& options);

}  // namespace graph_transforms
