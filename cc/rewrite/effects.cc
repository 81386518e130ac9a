#include "cc/rewrite/effects.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "cc/graph/ports.h"
#include "cc/rewrite/op_kinds.h"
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

// A print to a file is a log that someone keeps, and no aid to debugging.
bool NamesFile(const Node& node) {
  if (node.Is("PrintV2")) return absl::StrContains(node.attr("output_stream").s(), "://");
  if (!node.IsAnyOf({"DecodeProtoV2", "EncodeProto"})) return false;
  const std::string& source = node.attr("descriptor_source").s();
  return !source.empty() && source != "local://" && !absl::StartsWith(source, "bytes://");
}

constexpr std::string_view kInPlaceOps[] = {"InplaceAdd", "InplaceSub", "InplaceUpdate", "_ParallelConcatUpdate"};

bool UpdatesInPlace(const Node& node) { return std::count(std::begin(kInPlaceOps), std::end(kInPlaceOps), node.op()); }

// Whether the node's result may be the very memory of one of its inputs.
bool MayShareMemory(const Node& node) {
  // These hand on their input when there is nothing to do.
  if (node.IsAnyOf({"Pack", "AddN"})) return node.input_count() == 1;
  if (node.IsAnyOf({"Concat", "ConcatV2"})) return node.input_count() == 2;
  if (node.Is("Cast")) return node.attr("SrcT").type() == node.attr("DstT").type();
  if (IsReduction(node) || node.IsAnyOf({"Tile", "Pad", "PadV2", "MirrorPad", "BroadcastTo", "Transpose"})) return true;
  return IsReshaping(node) || IsControlFlow(node) || IsDebugOp(node) || OnlyCallsFunctions(node) ||
         node.IsAnyOf({"Identity", "IdentityN", "StopGradient", "PreventGradient", "EnsureShape", "Bitcast", "Slice",
                       "StridedSlice", "Split", "SplitV", "Unpack", "PlaceholderWithDefault", "PartitionedCall"});
}

Effect OfOp(const Node& node) {
  const OpDef* def = node.op_info().def();
  if (!def) return Effect::kWrite;
  if (IsDebugOp(node)) return Effect::kDebug;
  if (OnlyReadsState(node)) return Effect::kRead;
  if (OnlyCallsFunctions(node) || node.IsAnyOf({"_Arg", "_Retval"})) return Effect::kNone;
  return def->is_stateful() || ReachesOutside(node) || TakesReference(node) || UpdatesInPlace(node) ? Effect::kWrite
                                                                                                    : Effect::kNone;
}

}  // namespace

bool IsDebugOp(const Node& node) {
  return node.IsAnyOf({"Assert", "CheckNumerics", "CheckNumericsV2", "Print", "PrintV2", "DebugIdentity",
                       "DebugIdentityV2", "DebugIdentityV3", "DebugNanCount", "DebugNumericSummary"});
}

Effect Effects::Of(const Node& node) {
  const auto [entry, added] = of_op_.try_emplace(&node.op_info());
  if (added) entry->second = OfOp(node);
  Effect effect = NamesFile(node) ? Effect::kWrite : entry->second;
  if (node.overwritten()) effect = std::max(effect, Effect::kRead);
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

Effect Effects::Anywhere(const Graph& graph) {
  if (!anywhere_) {
    anywhere_ = Effect::kNone;
    for (const Node& node : graph) anywhere_ = std::max(*anywhere_, Of(node));
  }
  return *anywhere_;
}

bool MayUpdateInPlace(const Graph& graph) { return graph.pool().MayUseAnyOp(kInPlaceOps); }

void MarkTensorsUpdatedInPlace(Graph& graph) {
  if (!MayUpdateInPlace(graph)) return;
  Effects effects(graph.library());
  std::vector<Node*> updated;
  for (const Node& node : graph) {
    if (UpdatesInPlace(node)) updated.push_back(node.input(0).node);
    bool calls = false;
    graph.library().ForEachReferenced(node, [&](const Function&) { calls = true; });
    if (!calls || effects.Of(node) != Effect::kWrite) continue;
    for (const Output& argument : node.inputs()) updated.push_back(argument.node);
  }
  NodeMap<bool> reached = Ancestors(updated, [](const Node& node) { return !MayShareMemory(node); });
  for (Node& node : graph) {
    if (reached[node]) node.MarkOverwritten();
  }
}

SnapshotsOfVariables::SnapshotsOfVariables(Graph& graph) {
  if (!graph.pool().MayUseAnyOp({"Variable", "VariableV2", "TemporaryVariable"})) return;
  const auto writes = [](const Node& node) { return TakesReference(node) && !MayShareMemory(node); };
  NodeMap<bool> needed = Ancestors(graph.interface().Nodes(Interface::kOutputs));
  std::vector<Node*> written, aliases;
  for (const Node& node : graph) {
    for (int slot = 0; needed[node] && writes(node) && slot < node.input_count(); ++slot) {
      if (TakesReferenceAt(node, slot)) written.push_back(node.input(slot).node);
    }
  }
  NodeMap<bool> behind = Ancestors(written, [](const Node& node) { return !TakesReference(node); }), seen;
  for (Node& node : graph) {
    if (behind[node] && node.inputs().empty() && OutputCount(node) != 0 && IsReference(node)) aliases.push_back(&node);
  }
  for (size_t i = 0; i < aliases.size(); ++i) {
    for (const Use& use : aliases[i]->uses()) {
      Node& reader = *use.reader;
      if (use.is_control() || std::exchange(seen[reader], true)) continue;
      if (MayShareMemory(reader) || writes(reader)) aliases.push_back(&reader);
      if (!reader.Is("Identity") && !IsControlFlow(reader) && !writes(reader)) marked_.push_back(&reader);
    }
  }
  for (Node* node : marked_) node->MarkSnapshot(true);
}

SnapshotsOfVariables::~SnapshotsOfVariables() {
  for (Node* node : marked_) node->MarkSnapshot(false);
}

Effect Effects::UpTo(Node& root) {
  walk_.Visit(root, [&](Node& node) {
    Effect effect = Of(node);
    for (const Output& edge : node.inputs()) {
      // The walk has not seen the body of the loop yet.
      effect = std::max(effect, IsBackEdge(*edge, node) ? Anywhere(node.graph()) : up_to_[*edge]);
    }
    for (const Output& edge : node.controls()) effect = std::max(effect, up_to_[*edge]);
    up_to_[node] = effect;
  });
  return up_to_[root];
}

}  // namespace graph_transforms
