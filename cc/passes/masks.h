// What pruning and quantization-aware training leave on the path to the outputs.
#pragma once

#include <string>
#include <vector>

#include "cc/graph/rewriter.h"

namespace graph_transforms {

struct MaskedLayer {
  std::string name;
  int64_t values;
  int64_t zeros;
};

// Replaces each product of constant weights and a constant mask of zeros and ones by one constant of the same name.
std::vector<MaskedLayer> FoldMasks(Rewriter& rw);

// Where the graph writes masked weights back into their frozen variable on each run, does that once and for all.
std::vector<MaskedLayer> ApplyWrittenBackMasks(Rewriter& rw);

// Removes the updates of frozen fake-quantization ranges and batch-norm averages, so the stored values are read.
void StopTrackingStatistics(Rewriter& rw);

}  // namespace graph_transforms
