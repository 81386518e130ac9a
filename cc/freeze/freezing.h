// Turns variables into constants. variables.h decides which ones.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cc/freeze/state.h"

namespace graph_transforms {

// The constants that were variables, each with its state key.
using FrozenVariables = absl::flat_hash_map<const Node*, std::string>;

// Turns each variable that has one of `values` into a Const of the same name, and makes everything that reads it, in
// loops, conditionals, datasets and functions too, read the value instead. Updates of those in `unread` are removed.
//
// Any other node that needs the variable itself, such as an update, can no longer run. It is "marked", so that the two
// functions below can find it.
FrozenVariables FreezeVariables(Rewriter& rw, const std::map<std::string, Tensor>& values,
                                const StateKeys& unread = {});

// The keys of the variables that a marked node needs.
std::vector<std::string> FrozenVariablesNeededBy(const Node& node);
inline bool UpdatesFrozenVariable(const Node& node) { return !FrozenVariablesNeededBy(node).empty(); }

}  // namespace graph_transforms
