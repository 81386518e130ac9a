// Tells which of the variables that a model updates can affect its outputs.
#pragma once

#include "cc/freeze/freezing.h"

namespace graph_transforms {

struct UpdatedVariables {
  StateKeys read;    // An output depends on their values, so they are the model's state.
  StateKeys unread;  // Their values go nowhere but into updates of one another.
};

// Classifies the frozen variables that marked nodes (see freezing.h) need, by following values back from the outputs,
// through functions too.
UpdatedVariables ClassifyUpdatedVariables(const Graph& graph, const FrozenVariables& frozen);

}  // namespace graph_transforms
