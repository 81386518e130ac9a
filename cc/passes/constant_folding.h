#pragma once

#include <functional>
#include <limits>

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

struct FoldingRules {
  // Nodes that are never evaluated. What their static shapes say is still used.
  std::function<bool(const Node&)> excluded;
  bool trust_stored_shapes = false;
  // For a fold that makes the graph larger: the most that its result may take.
  int64_t max_result_bytes = 0;
  // What is left of the growth allowed to all folds together. Folding updates it.
  int64_t growth_budget = std::numeric_limits<int32_t>::max();
};

// Replaces constant expressions by their values and constant conditionals by their branches, in sweeps from the
// sources, and removes what the outputs then do not need.
void FoldConstantExpressions(Rewriter& rw, FoldingRules& rules);

}  // namespace graph_transforms
