#pragma once

#include <optional>
#include <string_view>

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// Turns each variable for which `value_of` has a value into a Const of the same name, and makes everything that
// reads it, in loops, conditionals and functions too, read the value instead.
//
// A node that updates such a variable cannot run any more. It is only marked, because a later transform may find that
// it is on a branch never taken. RefuseUpdatesOfFrozenVariables must pass before the graph is used.
void FreezeVariables(Rewriter& rw, absl::FunctionRef<std::optional<Tensor>(Node& variable)> value_of);

// The variable that a marked node updates, or nothing.
std::optional<std::string_view> FrozenVariableUpdatedBy(const Node& node);

void RefuseUpdatesOfFrozenVariables(const Graph& graph);

}  // namespace graph_transforms
