// The masks that pruning leaves on the path to the outputs.
#pragma once

#include <string>
#include <vector>

#include "cc/pipeline/report.h"
#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// Replaces each product of constant weights and a constant mask of zeros and ones by one constant of the same name.
std::vector<MaskedLayer> FoldMasks(Rewriter& rw);

// Where the graph writes masked weights back into their frozen variable on each run, does that once and for all.
std::vector<MaskedLayer> ApplyWrittenBackMasks(Rewriter& rw);

}  // namespace graph_transforms
