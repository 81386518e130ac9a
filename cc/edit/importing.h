// Copies the nodes and functions of one graph into another, renaming any whose names would clash.
#pragma once

#include "cc/graph/graph.h"

namespace graph_transforms {

// Returns the copy of each node. The copies share the weights, and nothing else, with `from`. Nodes, functions, loop
// frames, tables and variables whose names `into` uses get other names. The interface is not copied.
NodeMap<Node*> ImportGraph(const Graph& from, Graph& into);

}  // namespace graph_transforms
