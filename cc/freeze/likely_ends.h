// Guesses the inputs and outputs of a model that does not state them.
#pragma once

#include <string>
#include <vector>

#include "cc/graph/graph.h"
#include "cc/rewrite/remarks.h"

namespace graph_transforms {

// Nodes that nothing reads, other than Const, Assign, NoOp and Placeholder. For a training graph it prefers
// LikelyInferenceOutputs.
std::vector<Node*> LikelyOutputs(const Graph& graph);

std::string NoteOnImpliedOutputs(const std::vector<std::string>& outputs);

// Sets the graph's interface. Empty `inputs` means every placeholder, and empty `outputs` means LikelyOutputs.
void SetInterface(Graph& graph, const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
                  Remarks& remarks);

}  // namespace graph_transforms
