#pragma once

#include "cc/graph/rewriter.h"

namespace graph_transforms {

// Replaces each Switch, If and Case whose predicate is a constant by the branch taken. Returns whether there was any.
bool CollapseConstantBranches(Rewriter& rw);

// As ConstantOf, but also from outside the v1 loops that the tensor is in.
std::optional<Tensor> LoopInvariantConstantOf(Output output);

}  // namespace graph_transforms
