// Where the structure of a graph shows, without running it, that eight bits will not do.
#pragma once

#include "cc/graph/graph.h"

namespace graph_transforms {

// The nodes whose smallest values matter most, because a logarithm, root or division follows: a variance, say, or
// the filter bank of a log spectrum, with its weights.
NodeMap<bool> NodesThatNeedSmallValues(const Graph& graph);

// The nodes whose results may hold an attention mask: infinities or huge numbers, beside which all else rounds to zero.
NodeMap<bool> NodesThatMayHoldMask(const Graph& graph);

}  // namespace graph_transforms
