#pragma once

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// Keeps one of each set of effect-free nodes with the same op, device, attributes and inputs: the first in graph order.
void MergeDuplicates(Rewriter& rw);

}  // namespace graph_transforms
