// Tells the model apart from its training machinery, in a graph that holds both.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "cc/graph/graph.h"
#include "cc/rewrite/remarks.h"

namespace graph_transforms {

// Whether the graph has an optimiser, a saver or summaries.
bool IsTrainingGraph(const Graph& graph);

// The last nodes that the model computes from its inputs, leaving out the loss, metrics, optimiser, saver, summaries
// and input pipeline.
std::vector<std::string> LikelyInferenceOutputs(const Graph& graph);

// Warns of each queue or iterator that the graph reads, but does not start by itself on each run.
void WarnOfInputPipelines(const Graph& graph, Remarks& remarks);

// If these outputs read such a pipeline: the tensors that they take from it, and the placeholders that they need.
std::vector<std::string> InputsInPlaceOfPipeline(const Graph& graph, const std::vector<std::string>& outputs);

// The outputs of `node` that are read by nodes in the set `readers`.
std::set<int> PortsReadBy(NodeMap<bool>& readers, const Node& node);

}  // namespace graph_transforms
