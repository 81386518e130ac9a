// Decides which variables become constants, and which must stay as the model's state.
#pragma once

#include "cc/freeze/state.h"
#include "cc/rewrite/remarks.h"

namespace graph_transforms {

// Freezes each variable that the model's initialiser (see load_state.h) sets to a constant, unless the outputs both
// update it and depend on it. Returns whether it froze any. It is worth another call after an update was removed.
//
// `drop_updates` gets the graph with the variables frozen and their updates marked (see freezing.h), and may remove
// more of those. It is tried on copies first; its last call is on the graph itself.
bool FreezeSteadyVariables(
    Rewriter& rw, Remarks& remarks, absl::FunctionRef<void(Rewriter&)> drop_updates = [](Rewriter&) {});

// Says which variables were left as state, and how to be rid of them.
void RemarkOnState(Graph& graph, Remarks& remarks);

// The variables that the outputs need and that nothing which the graph's caller runs ever sets.
StateKeys VariablesNeverSet(const Graph& graph);

}  // namespace graph_transforms
