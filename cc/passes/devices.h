// Removes device placements, so that a graph loads on any machine.
#pragma once

#include "cc/graph/graph.h"

namespace graph_transforms {

// Empties the device of every node, in function bodies too.
void ClearDevices(Graph& graph);

}  // namespace graph_transforms
