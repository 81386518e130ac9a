// Telling a model from what trains it, where both are in one graph.
#pragma once

#include <string>
#include <vector>

#include "cc/graph/graph.h"

namespace graph_transforms {

// Whether the graph has an optimiser, a saver or summaries.
bool IsTrainingGraph(const Graph& graph);

// The last nodes that the model computes from its inputs, leaving out the loss, metrics, optimiser, saver, summaries
// and input pipeline.
std::vector<std::string> LikelyInferenceOutputs(const Graph& graph);

}  // namespace graph_transforms
