// Variables and tables: which one a node touches, and where a checkpoint keeps its value.
#pragma once

#include <optional>
#include <string>

#include "cc/graph/rewriter.h"

namespace graph_transforms {

// For a node that stands for a variable or table, a key that all nodes standing for the same one share.
std::optional<std::string> StateKeyOf(const Node& node);

// The source of a tensor, behind any Identity nodes.
Output SkipIdentities(Output output);

inline bool IsAssignment(const Node& node) { return node.IsAnyOf({"Assign", "AssignVariableOp"}); }

// Its shape function refuses the matrices that its kernel takes, so their shapes must stay hidden from it.
inline bool ImportsTable(const Node& node) { return node.IsAnyOf({"LookupTableImport", "LookupTableImportV2"}); }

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
