// Works around a TensorFlow Lite failure on loops that several signatures share.
#pragma once

#include "cc/io/model.h"

namespace graph_transforms {

// TensorFlow Lite converts each signature by itself, and fails on a loop with tensor lists whose functions it has met
// before. So each signature gets a copy of such a loop, and of what follows it. Weights are not copied.
void GiveSignaturesTheirOwnLoops(Graph& graph, tensorflow::MetaGraphDef& meta);

}  // namespace graph_transforms
