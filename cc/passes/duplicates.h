// Nodes without effects that have the same op, device, attributes and inputs compute the same, so one of them will do.
#pragma once

#include <vector>

#include "cc/rewrite/rule.h"

namespace graph_transforms {

// Keeps, of each set of duplicates, the name of the first in graph order.
void MergeDuplicates(Rewriter& rw);

// The same as rules, which serve one graph.
std::vector<Rule> MergingRules();

}  // namespace graph_transforms
