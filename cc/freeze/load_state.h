#pragma once

#include "cc/io/model.h"

namespace graph_transforms {

// For a model whose calls are inlined and whose interface is set: makes constants of the variables that the outputs
// need, reading only those from the checkpoint. What cannot be a constant, such as a lookup table, is left to one
// initialiser, which joins the interface along with the assets that it reads. All else is removed.
void FreezeState(Model& model);

}  // namespace graph_transforms
