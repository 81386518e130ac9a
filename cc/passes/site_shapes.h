// Propagates static shapes into the functions of an If, Case or While, and back out to its results. The arguments of
// each body must be listed as that body's inputs.
#pragma once

#include "cc/rewrite/site_editor.h"

namespace graph_transforms {

// The shape of each item, for a tensor list that is made from a tensor.
PartialShape ItemShape(Rewriter& rw, Output list);

// Gives each argument the shape that it has on every run of the functions.
void PassShapesIn(Rewriter& rw, SiteEditor& editor);

// States the shapes of the results, and of the items in the lists that a loop fills.
void PassShapesOut(Rewriter& rw, SiteEditor& editor);

}  // namespace graph_transforms
