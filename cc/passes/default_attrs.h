// Writes out the attributes that nodes leave at their defaults.
#pragma once

#include "cc/graph/graph.h"

namespace graph_transforms {

// Gives each node of a known op the omitted attributes that have a default.
void AddDefaultAttrs(Graph& graph);

}  // namespace graph_transforms
