#pragma once

#include "cc/transforms/quantize/node_plan.h"

namespace graph_transforms {

// Replaces the planned nodes by eight-bit kernels, as far as the forms of their layers say. `fallback` is the range of
// any 32-bit result that calibration has none for; without it, that is measured on each run.
void ConvertNodes(Rewriter& rw, const NodePlan& plan, const std::vector<Form>& forms, std::optional<Range> fallback);

}  // namespace graph_transforms
