#pragma once

#include "cc/io/model.h"

namespace graph_transforms {

// Renames, or adds, a node for each tensor of each signature, so that it has the tensor's key as its name.
void NameNodesAfterKeys(Model& model);

// The tensor of "TENSOR" or "KEY=TENSOR".
std::string_view WithoutKey(std::string_view listed);

// The same naming for each of these inputs and outputs that is given as KEY=TENSOR, which is then just KEY.
void NameListedTensors(Model& model, std::vector<std::string>& inputs, std::vector<std::string>& outputs);

}  // namespace graph_transforms
