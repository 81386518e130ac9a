// Loads a checkpoint's values into the graph, so that the model no longer needs the checkpoint.
#pragma once

#include "cc/io/model.h"
#include "cc/rewrite/remarks.h"

namespace graph_transforms {

// The model's calls must be inlined, and its interface set.
//
// Replaces the saver and the main op with one initialiser, which holds the checkpoint's values for the variables and
// tables that the outputs need, then freezes the variables that it can. If anything is left to initialise, the
// initialiser and its assets join the interface. All else is removed, and `init_ops` is emptied if not needed.
void FreezeState(Model& model, Remarks& remarks);

}  // namespace graph_transforms
