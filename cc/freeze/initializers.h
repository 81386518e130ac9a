// Finds the nodes that initialise the tables and variables which the outputs use, and adds them to the interface. No
// output depends on them, so pruning would otherwise remove them.
#pragma once

#include "cc/freeze/state.h"

namespace graph_transforms {

// What fills the lookup tables, and the placeholders that give it the paths of its files.
void ListTableInitializers(Graph& graph);

// What sets the variables that the outputs update, other than those in `saved`. A variable that is only read is a
// weight, and its initial value is from before training.
void ListStateInitializers(Graph& graph, const StateKeys& saved = {});

// Refuses a graph whose outputs need weights that it does not hold.
void RequireWeights(const Graph& graph);

}  // namespace graph_transforms
