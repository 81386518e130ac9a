// The number, types and names of a node's inputs and outputs, and tests for common kinds of op.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cc/graph/graph.h"

namespace graph_transforms {

// Each of these gives nothing when the op is unknown or the port does not exist.
std::optional<int> OutputCount(const Node& node);
std::optional<DataType> InputType(const Node& node, int slot);
// Without the reference flag. For an unknown op, it is the type that a reader of the output expects.
std::optional<DataType> OutputType(Output output);

bool IsReference(Output output);
bool TakesReferenceAt(const Node& node, int slot);
bool TakesReference(const Node& node);

// Function bodies call a port "output_name:index".
std::optional<int> PortNamed(const Node& node, std::string_view output_name, int index);
std::optional<std::string> NameOfPort(Output output);

inline bool IsPlaceholder(const Node& node) { return node.IsAnyOf({"Placeholder", "PlaceholderV2"}); }
inline bool IsAnyPlaceholder(const Node& node) { return IsPlaceholder(node) || node.Is("PlaceholderWithDefault"); }
inline bool IsVariable(const Node& node) { return node.IsAnyOf({"Variable", "VariableV2", "VarHandleOp"}); }
inline bool IsInputPipeline(const Node& node) {
  return node.op().substr(0, 15) == "IteratorGetNext" || node.op().substr(0, 12) == "QueueDequeue";
}
inline bool IsSwitch(const Node& node) { return node.IsAnyOf({"Switch", "RefSwitch"}); }
inline bool IsMerge(const Node& node) { return node.IsAnyOf({"Merge", "RefMerge"}); }
inline bool IsEnter(const Node& node) { return node.IsAnyOf({"Enter", "RefEnter"}); }
inline bool IsExit(const Node& node) { return node.IsAnyOf({"Exit", "RefExit"}); }
inline bool IsNextIteration(const Node& node) { return node.IsAnyOf({"NextIteration", "RefNextIteration"}); }
// An Enter or NextIteration that gives a v1 loop variable its value. Each variable has its own pair, read by its Merge.
inline bool FeedsLoopVariable(const Node& node) {
  return IsNextIteration(node) || (IsEnter(node) && !node.attr("is_constant").b());
}
inline bool IsControlFlow(const Node& node) {
  return IsSwitch(node) || IsMerge(node) || IsEnter(node) || IsExit(node) || IsNextIteration(node) ||
         node.IsAnyOf({"LoopCond", "ControlTrigger", "_SwitchN"});
}
// Their shape function refuses matrices that their kernel accepts, so their inputs' shapes must stay unknown.
inline bool ImportsTable(const Node& node) { return node.IsAnyOf({"LookupTableImport", "LookupTableImportV2"}); }
inline bool IsFusedBatchNorm(const Node& node) {
  return node.IsAnyOf({"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"});
}

// What a placeholder says of its shape.
PartialShape DeclaredShape(const Node& placeholder);

}  // namespace graph_transforms
