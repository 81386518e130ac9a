#include <algorithm>

#include "absl/strings/match.h"
#include "cc/graph/order.h"
#include "cc/passes/constant_folding.h"
#include "cc/passes/duplicates.h"
#include "cc/passes/function_bodies.h"
#include "cc/passes/inlining.h"
#include "cc/passes/prune.h"
#include "cc/passes/training.h"
#include "cc/pipeline/registry.h"
#include "cc/rules/layer_folding.h"

namespace graph_transforms {
namespace {

constexpr int kMostRounds = 10;
// Folding may add this much to the file: a few pages, and a hundredth of its constants.
constexpr int64_t kFreeGrowthBytes = 16 << 10;
constexpr int64_t kGrowthDivisor = 100;

int64_t AllowedGrowth(const Graph& graph) {
  int64_t bytes = 0;
  for (const Node& node : graph) bytes += node.Is("Const") ? node.stored_bytes() : 0;
  return kFreeGrowthBytes + bytes / kGrowthDivisor;
}

// Nodes that keep weights small, or that tell a later converter how they are quantized.
bool BelongsToQuantization(const Node& node) {
  constexpr size_t kLargestCastScalars = 128;
  if (node.Is("Cast")) {
    const bool widens = ElementSize(node.attr("DstT").type()) > ElementSize(node.attr("SrcT").type());
    return widens && node.input(0)->content().size() > kLargestCastScalars;
  }
  return node.Is("Dequantize") || absl::StartsWith(node.op(), "FakeQuant") ||
         absl::StartsWith(node.op(), "QuantizeAndDequantize");
}

// Whether each reader of an IdentityN may do without waiting for its other inputs.
bool InputsAreIndependent(Rewriter& rw, const Node& node) {
  return std::all_of(node.inputs().begin(), node.inputs().end(), [&](const Output& input) {
    return rw.effects().UpTo(*input) == Effect::kNone && rw.conditions().Of(input) == rw.conditions().Of(node.input(0));
  });
}

void RemoveIdentity(Rewriter& rw, Node& node) {
  Node& source = *node.input(0);
  // Converters recognise a v1 loop's body by these.
  if (IsSwitch(source)) return;
  rw.Bypass(node);
  // One that stays because it is an output can still hand its name to its source.
  if (node.removed() || !node.Is("Identity")) return;
  const bool may_be_renamed = OutputCount(source) == 1 && !IsControlFlow(source) && !IsAnyPlaceholder(source) &&
                              rw.effects().Of(source) == Effect::kNone;
  if (node.listed() && may_be_renamed && IsPrivateTo(source, node)) rw.MergeIntoSource(node);
}

void RemoveNodesThatDoNothing(Rewriter& rw) {
  for (Node* node : TopologicalOrder(rw.graph())) {
    if (node->fed()) continue;
    const bool passes_input_on =
        node->IsAnyOf({"StopGradient", "PreventGradient", "Snapshot", "CheckNumerics", "CheckNumericsV2", "Print",
                       "DebugIdentity", "DebugIdentityV2", "DebugIdentityV3"});
    if (passes_input_on) {
      const DataType dtype = node->attr("T").type();
      rw.KeepInsideWith(*node, *node);
      rw.Become(*node, "Identity", {node->input(0)}).SetType("T", dtype);
    }
    if (node->Is("Identity") || (node->Is("IdentityN") && InputsAreIndependent(rw, *node))) RemoveIdentity(rw, *node);
    if (!node->removed() && !node->listed() && node->IsAnyOf({"Assert", "PrintV2"})) rw.Dissolve(*node);
  }
}

void Simplify(Rewriter& rw, FoldingRules& rules) {
  Graph& graph = rw.graph();
  const size_t declined_before = rw.declined().size();
  for (int round = 0; round < kMostRounds; ++round) {
    const int64_t edits = graph.edits();
    rw.declined().resize(declined_before);  // A later round may clear an obstacle, so only the last one's count.
    rw.ForgetAnalyses();
    RemoveControlEdges(rw, [&](Node& source, Node&) { return rw.effects().UpTo(source) <= Effect::kDebug; });
    RemoveNodesThatDoNothing(rw);
    FoldConstantExpressions(rw, rules);
    RemoveIdleDropout(rw);
    FoldIntoLayers(rw, Foldable::kBoth, SharedWeights::kKeepOne);
    MergeDuplicates(rw);
    if (graph.edits() == edits) break;
  }
  RemoveUnneededNodes(graph);
}

void OptimizeForInference(TransformFuncContext&, Rewriter& rw) {
  Graph& graph = rw.graph();
  RequireListedNodes(graph);
  CutAtComputedInputs(rw);
  RemoveUnneededNodes(graph);
  InlineAllCalls(rw);
  for (Node& node : graph) {
    if (!node.fed()) node.RemoveAttr(kOutputShapesAttr);
  }

  FoldingRules rules;
  rules.excluded = BelongsToQuantization;
  rules.max_result_bytes = rules.growth_budget = AllowedGrowth(graph);
  Simplify(rw, rules);
  RewriteFunctionBodies(graph, [&](Rewriter& body) {
    InlineAllCalls(body);
    Simplify(body, rules);
  });
  graph.library().KeepOnlyNeededBy(graph);
  graph.Reorder(TopologicalOrder(graph));
}

REGISTER_GRAPH_TRANSFORM("optimize_for_inference", OptimizeForInference)
    .Help(
        "The transform to use when in doubt. It inlines calls, cuts to the outputs, drops debug ops, needless Identity "
        "nodes and dead training branches, folds constants and batch norms, merges duplicates and sorts, inside loops "
        "and conditionals too. Results change by rounding at most, quantized weights stay quantized, and only standard "
        "ops come out.")
    .ForInference();

}  // namespace
}  // namespace graph_transforms
