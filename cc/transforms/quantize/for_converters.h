// What TensorFlow Lite's converter needs of a fake-quantized graph, besides the ranges.
#pragma once

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// The arithmetic of each exact GELU. The converter has no Erf: it knows only the whole expression, with nothing rounded
// inside.
NodeMap<bool> PartsOfGelus(const Graph& graph);

// The converter quantizes a bias whose elements are all equal only once, at the scale of the first channel, which is
// wrong for the others. This changes the last bit of one element of such a bias, which `add` adds to `layer`.
void MakeBiasUneven(Rewriter& rw, Node& layer, Node& add);

}  // namespace graph_transforms
