// A model's state is its variables and tables. This finds which a node touches, and where a checkpoint keeps each.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

using StateKeys = std::set<std::string>;

// For a node that stands for a variable or table, a key that all nodes standing for the same one share.
std::optional<std::string> StateKeyOf(const Node& node);
// For a message, as in "'a', 'b' and 7 more".
std::string NamesOfState(const StateKeys& keys);

// The state that the node is handed, or that the functions which it calls open by name.
StateKeys StateTouchedBy(const Node& node);
// The state that these nodes of the graph stand for, or open by name in the functions which they call.
StateKeys StateUsedBy(const Graph& graph, NodeMap<bool>& nodes);
bool Overlap(const StateKeys& few, const StateKeys& many);

inline bool IsAssignment(const Node& node) { return node.IsAnyOf({"Assign", "AssignVariableOp"}); }
// The variable that an assignment sets; or null.
Node* VariableAssignedBy(const Node& node);

// Marks the initialiser that freezing makes. Unlike that of a training graph, it gives variables their saved values.
inline constexpr std::string_view kLoadsModelAttr = "_loads_model";
inline bool LoadsModel(const Node* node) { return node->FindAttr(kLoadsModelAttr); }

struct CheckpointEntry {
  std::string key;
  std::string slice;
};

// Reads RestoreV2 nodes, decoding the lists of each only once.
class RestoredTensors {
 public:
  // The entry that a tensor is read from, if it is an output of RestoreV2.
  std::optional<CheckpointEntry> EntryOf(Output output);

 private:
  absl::flat_hash_map<const Node*, std::pair<std::optional<Tensor>, std::optional<Tensor>>> lists_;
};

}  // namespace graph_transforms
