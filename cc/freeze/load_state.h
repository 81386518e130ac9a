#pragma once

#include "cc/io/model.h"
#include "cc/rewrite/remarks.h"

namespace graph_transforms {

// For a model whose calls are inlined and whose interface is set. Puts one initialiser in place of its saver and its
// main op, with the checkpoint's values as constants, for just the variables and tables that the outputs need. It then
// freezes the variables that it can. If anything is left to initialise, the initialiser joins the interface, along with
// the assets that it reads. All else is removed, and `init_ops` is emptied if the outputs need none of it.
void FreezeState(Model& model, Remarks& remarks);

}  // namespace graph_transforms
