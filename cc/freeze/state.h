// Variables and tables: which one a node touches, and where a checkpoint keeps its value.
#pragma once

#include <optional>
#include <string>

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// For a node that stands for a variable or table, a key that all nodes standing for the same one share.
std::optional<std::string> StateKeyOf(const Node& node);

inline bool IsAssignment(const Node& node) { return node.IsAnyOf({"Assign", "AssignVariableOp"}); }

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
