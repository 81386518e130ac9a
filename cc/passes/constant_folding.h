// Replacing constant expressions by their values, with TensorFlow's own kernels.
#pragma once

#include <functional>

#include "cc/rewrite/rule.h"

namespace graph_transforms {

struct FoldingLimits {
  // Nodes that are never evaluated. What their static shapes say is still used.
  std::function<bool(const Node&)> excluded;
  // Shapes other than the rewriter's to go by, if not null.
  Shapes* shapes = nullptr;
  // A result is folded if it is at most `max_result_bytes`, or grows the graph by at most `max_growth_bytes`.
  int64_t max_result_bytes = 0, max_growth_bytes = 0;
};

// `limits` must outlive the rule. The rule remembers nodes, so use it on one graph only.
Rule FoldingRule(const FoldingLimits& limits);

}  // namespace graph_transforms
