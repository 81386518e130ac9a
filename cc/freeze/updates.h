// Updates of frozen variables (see freezing.h) that inference can do without.
#pragma once

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// The node stays, for those that wait for it or read its result, but no longer changes anything.
void RemoveUpdate(Rewriter& rw, Node& update);

// Removes the updates of frozen fake-quantization ranges and batch-norm averages, so the stored values are read.
void StopTrackingStatistics(Rewriter& rw);

// Removes the updates of frozen random seeds that nothing draws from. Keras advances its seeds even at inference.
void StopAdvancingUnusedSeeds(Rewriter& rw);

}  // namespace graph_transforms
