#pragma once

#include "cc/io/model.h"

namespace graph_transforms {

// Renames, or adds, a node for each tensor of each signature, so that it bears the tensor's key as its name.
void NameNodesAfterKeys(Model& model);

}  // namespace graph_transforms
