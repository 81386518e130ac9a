// Names input and output nodes after their signature keys, or after the keys that the user gives as KEY=TENSOR.
#pragma once

#include "cc/io/model.h"

namespace graph_transforms {

// Renames, or adds, a node for each tensor of each signature, so that it has the tensor's key as its name.
void NameNodesAfterKeys(Model& model);

// The tensor of "TENSOR" or "KEY=TENSOR".
std::string_view WithoutKey(std::string_view listed);

// Names a node KEY for each input or output that is given as KEY=TENSOR, and replaces that entry with KEY.
void NameListedTensors(Model& model, std::vector<std::string>& inputs, std::vector<std::string>& outputs);

}  // namespace graph_transforms
