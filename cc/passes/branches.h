// Removes the branches of conditionals that can never be taken.
#pragma once

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// Replaces each Switch, If and Case whose predicate is a constant by the branch taken. Returns whether there was any.
bool CollapseConstantBranches(Rewriter& rw);

}  // namespace graph_transforms
