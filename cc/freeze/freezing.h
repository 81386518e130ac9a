// Turning variables into constants. Which of them may be is decided in variables.h.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cc/freeze/state.h"

namespace graph_transforms {

// The constants that were variables, each with its state key.
using FrozenVariables = absl::flat_hash_map<const Node*, std::string>;

// Turns each variable that has one of `values` into a Const of the same name, and makes everything that reads it, in
// loops, conditionals, datasets and functions too, read the value instead. The updates of those in `unread` go.
//
// Any other node that needs the variable itself, as an update does, cannot run any more, and is marked.
FrozenVariables FreezeVariables(Rewriter& rw, const std::map<std::string, Tensor>& values,
                                const StateKeys& unread = {});

// The keys of the variables that a marked node needs.
std::vector<std::string> FrozenVariablesNeededBy(const Node& node);
inline bool UpdatesFrozenVariable(const Node& node) { return !FrozenVariablesNeededBy(node).empty(); }

}  // namespace graph_transforms
