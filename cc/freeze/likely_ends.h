// Guesses at the inputs and outputs of a model that does not state them.
#pragma once

#include <string>
#include <vector>

#include "cc/graph/graph.h"
#include "cc/rewrite/remarks.h"

namespace graph_transforms {

// Nodes that nothing reads and that are not Const, Assign, NoOp or Placeholder; of a training graph, only the model's.
std::vector<Node*> LikelyOutputs(const Graph& graph);

std::string NoteOnImpliedOutputs(const std::vector<std::string>& outputs);

// Lists these tensors. With no inputs, they are the placeholders; with no outputs, the likely ones.
void SetInterface(Graph& graph, const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
                  Remarks& remarks);

}  // namespace graph_transforms
