#include "cc/rewrite/effects.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "cc/graph/ports.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {
namespace {

bool OnlyCallsFunctions(const Node& node) { return node.IsAnyOf({"StatefulPartitionedCall", "If", "While", "Case"}); }

bool OnlyReadsState(const Node& node) {
  return IsVariable(node) || node.IsAnyOf({"ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape",
                                           "VarIsInitializedOp", "HashTable", "HashTableV2", "LookupTableFind",
                                           "LookupTableFindV2", "LookupTableSize", "LookupTableSizeV2", "RandomUniform",
                                           "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal", "RestoreV2"});
}

// These open files, connect or run code, though their definitions do not call them stateful.
bool ReachesOutside(const Node& node) {
  return absl::StrContains(node.op(), "Dataset") ||
         node.IsAnyOf({"ReadFile", "MatchingFiles", "ImmutableConst", "PyFuncStateless", "Abort", "GetElementAtIndex",
                       "GenerateVocabRemapping"});
}

bool ReadsDescriptorFile(const Node& node) {
  if (!node.IsAnyOf({"DecodeProtoV2", "EncodeProto"})) return false;
  const std::string& source = node.attr("descriptor_source").s();
  return !source.empty() && source != "local://" && !absl::StartsWith(source, "bytes://");
}

Effect OfOp(const Node& node) {
  const OpDef* def = node.op_info().def();
  if (!def) return Effect::kWrite;
  if (IsDebugOp(node)) return Effect::kDebug;
  if (OnlyReadsState(node)) return Effect::kRead;
  if (OnlyCallsFunctions(node) || node.IsAnyOf({"_Arg", "_Retval"})) return Effect::kNone;
  return def->is_stateful() || ReachesOutside(node) || TakesReference(node) ? Effect::kWrite : Effect::kNone;
}

}  // namespace

bool IsDebugOp(const Node& node) {
  return node.IsAnyOf({"Assert", "CheckNumerics", "CheckNumericsV2", "Print", "PrintV2", "DebugIdentity",
                       "DebugIdentityV2", "DebugIdentityV3", "DebugNanCount", "DebugNumericSummary"});
}

Effect Effects::Of(const Node& node) {
  const auto [entry, added] = of_op_.try_emplace(&node.op_info());
  if (added) entry->second = OfOp(node);
  Effect effect = ReadsDescriptorFile(node) ? Effect::kWrite : entry->second;
  library_.ForEachReferenced(node, [&](const Function& function) { effect = std::max(effect, OfFunction(function)); });
  return effect;
}

Effect Effects::OfFunction(const Function& function) {
  // The first guess stands for a function that is met again while it is being examined.
  const auto [entry, added] = of_function_.emplace(&function, Effect::kWrite);
  if (!added || call_depth_ >= kDeepestCall) return entry->second;
  ++call_depth_;
  Effect effect = Effect::kNone;
  for (const Node& node : *function.body().graph) effect = std::max(effect, Of(node));
  --call_depth_;
  return of_function_[&function] = effect;
}

Effect Effects::UpTo(Node& root) {
  walk_.Visit(root, [&](Node& node) {
    Effect effect = Of(node);
    for (const Output& edge : node.inputs()) {
      // The walk has not seen the body of the loop yet.
      effect = std::max(effect, IsBackEdge(*edge, node) ? Effect::kWrite : up_to_[*edge]);
    }
    for (const Output& edge : node.controls()) effect = std::max(effect, up_to_[*edge]);
    up_to_[node] = effect;
  });
  return up_to_[root];
}

}  // namespace graph_transforms
