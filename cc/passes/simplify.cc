#include "cc/passes/simplify.h"

#include <algorithm>

#include "cc/passes/branches.h"
#include "cc/passes/constant_folding.h"
#include "cc/passes/duplicates.h"
#include "cc/passes/function_bodies.h"
#include "cc/passes/inlining.h"
#include "cc/passes/prune.h"
#include "cc/rewrite/op_kinds.h"
#include "cc/rewrite/worklist.h"
#include "cc/rules/layer_folding.h"
#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

// One fold may add this much to the file. It depends on the graph in hand alone, so a second run folds no more.
int64_t AllowedGrowth(const Graph& graph) {
  constexpr int64_t kFreeBytes = 1 << 10, kShareOfConstants = 4000;
  int64_t bytes = 0;
  for (const Node& node : graph) bytes += node.content().size();
  return kFreeBytes + bytes / kShareOfConstants;
}

// Nodes that keep weights small, or that tell a later converter how they are quantized.
bool BelongsToQuantization(const Node& node) {
  constexpr size_t kLargestCastScalars = 128;
  if (node.Is("Cast")) {
    const bool widens = ElementSize(node.attr("DstT").type()) > ElementSize(node.attr("SrcT").type());
    return widens && node.input(0)->content().size() > kLargestCastScalars;
  }
  return node.Is("Dequantize") || IsFakeQuant(node);
}

// On loading, TensorFlow merges nodes that have become alike, even if one is then updated in place.
void TellOverwrittenNodesApart(Graph& graph) {
  constexpr std::string_view kMark = "_updated_in_place";
  for (Node& node : graph) {
    if (node.overwritten() && !node.FindAttr(kMark)) node.SetInt(kMark, node.id());
  }
}

Rules AllRules(const FoldingLimits& limits, Rule::Target target, FunctionSimplifier* functions) {
  Rules families[] = {
      IdleNodeRules(),
      {FoldingRule(limits)},
      MergingRules(),
      DropoutRules(),
      ActivationRules(),
      NormalizationRules(),
      ArithmeticRules(),
      ShapeArithmeticRules(),
      UpsamplingRules(),
      ReshapeRules(),
      TransposeRules(),
      ConvolutionRules(),
      HoistingRules(),
      {LayerFoldingRule(Foldable::kBoth, SharedWeights::kKeepOne)},
      ForwardFoldingRules(),
      LayoutRules(),
      SliceRules(),
      {LstmInliningRule(), GroupedConvolutionInliningRule()},
      // At a loop, the later rules are tried only once its body is as simple as it gets.
      {SpecializingRule(functions)},
      LoopRules(),
      RecurrentRules(target),
  };
  Rules all;
  for (Rules& family : families) std::move(family.begin(), family.end(), std::back_inserter(all));
  return all;
}

Rules WithAdded(const Rules& built_in, const Rules& added) {
  Rules all = added;
  for (const Rule& rule : built_in) {
    const auto has_its_name = [&](const Rule& other) { return other.name == rule.name; };
    if (std::none_of(added.begin(), added.end(), has_its_name)) all.push_back(rule);
  }
  return all;
}

// Two signatures often make the same call. Its copies would drift apart if one were rewritten before the other is seen.
void MergeCopies(Rewriter& rw, const Rules& rules) {
  int outputs = 0;
  for (const Node& node : rw.graph()) outputs += node.listed() && !node.fed();
  if (outputs < 2) return;
  Rules chosen;
  std::copy_if(rules.begin(), rules.end(), std::back_inserter(chosen), [](const Rule& rule) {
    return rule.name == "remove_idle_controls" || rule.name == "remove_identities" || rule.name == "merge_duplicates";
  });
  Worklist(rw, std::move(chosen)).Sweep(Rule::kEarly);
}

void Sweep(Worklist& worklist, Rule::Stage stage, Graph& graph) {
  const SnapshotsOfVariables snapshots(graph);
  worklist.Sweep(stage);
}

void SimplifyGraph(Rewriter& rw, const SimplifyOptions& options, FunctionSimplifier& functions) {
  Graph& graph = rw.graph();
  FoldingLimits limits{BelongsToQuantization};
  Rules rules = WithAdded(AllRules(limits, options.target, &functions), options.added);
  const auto is_off = [&](const Rule& rule) {
    return rule.target > options.target || std::count(options.skipped.begin(), options.skipped.end(), rule.name) > 0;
  };
  rules.erase(std::remove_if(rules.begin(), rules.end(), is_off), rules.end());
  RemoveUnneededNodes(graph);
  TellOverwrittenNodesApart(graph);
  MergeCopies(rw, rules);
  Worklist worklist(rw, std::move(rules));

  // An edit can matter to a distant node, through its shape or its effects, so only a sweep that finds nothing to do
  // shows that the graph is done. The obstacles that it meets are the ones that remain.
  const size_t declined_before = rw.declined().size();
  for (Rule::Stage stage = Rule::kEarly;;) {
    const int64_t edits = graph.edits();
    rw.declined().resize(declined_before);
    rw.ForgetAnalyses();
    TellOverwrittenNodesApart(graph);
    limits.max_growth_bytes = AllowedGrowth(graph);
    Sweep(worklist, stage, graph);
    const bool collapsed = CollapseConstantBranches(rw), edited = graph.edits() != edits;
    if (edited) RemoveUnneededNodes(graph);
    if (!edited && stage == Rule::kLast) return;
    if (!collapsed) stage = stage == Rule::kEarly ? Rule::kLate : Rule::kLast;
  }
}

}  // namespace

std::vector<Rule> DescribeRules(const std::vector<Rule>& added) {
  return WithAdded(AllRules({}, Rule::kPortable, nullptr), added);
}

void Simplify(Rewriter& rw, const SimplifyOptions& options) {
  FunctionSimplifier functions(rw.graph(), options.target,
                               [&](Rewriter& body) { SimplifyGraph(body, options, functions); });
  SimplifyGraph(rw, options, functions);
  functions.SimplifyOthers(rw);
}

}  // namespace graph_transforms
