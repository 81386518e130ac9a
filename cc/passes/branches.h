#pragma once

#include "cc/graph/rewriter.h"

namespace graph_transforms {

// Replaces each Switch, If and Case whose predicate is a constant by the branch taken. Returns whether there was any.
bool CollapseConstantBranches(Rewriter& rw);

// The Const whose value a tensor has whenever it has one, even from outside the v1 loops and branches that it is in.
Node* ConstBehindControlFlow(Output output);

}  // namespace graph_transforms
