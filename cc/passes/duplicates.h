// Merges duplicate nodes: those without side effects that have the same op, device, attributes and inputs.
#pragma once

#include <vector>

#include "cc/rewrite/rule.h"

namespace graph_transforms {

// Keeps, of each set of duplicates, the name of the first in graph order.
void MergeDuplicates(Rewriter& rw);

// The same merging, as rules. They remember nodes, so use them on one graph only.
std::vector<Rule> MergingRules();

}  // namespace graph_transforms
