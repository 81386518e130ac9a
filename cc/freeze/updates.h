// Removes updates of frozen variables (see freezing.h) that inference does not need.
#pragma once

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// Whether all that the node does is change variables, so that it can go if nothing depends on them.
bool IsPlainUpdate(const Node& node);

// Disables the update. The node stays for those that wait for it or read its result, but changes nothing.
void RemoveUpdate(Rewriter& rw, Node& update);

// Removes the updates of frozen fake-quantization ranges and batch-norm averages, so the stored values are read.
void StopTrackingStatistics(Rewriter& rw);

}  // namespace graph_transforms
