// No output depends on what initialises a graph, and only in a graph that we froze does anything mark it.
// These find it for the state that the interface's outputs use, and add it to the interface.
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
