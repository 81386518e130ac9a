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
  // A fold that makes the graph larger must stay within one of these two.
  int64_t max_result_bytes = 0, max_growth_bytes = 0;
};

// The rule refers to `limits`, and serves one graph.
Rule FoldingRule(const FoldingLimits& limits);

}  // namespace graph_transforms
