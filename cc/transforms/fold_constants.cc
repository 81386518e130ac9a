#include "absl/container/flat_hash_set.h"
#include "cc/passes/branches.h"
#include "cc/passes/constant_folding.h"
#include "cc/passes/default_attrs.h"
#include "cc/passes/prune.h"
#include "cc/pipeline/registry.h"
#include "cc/rewrite/worklist.h"

namespace graph_transforms {
namespace {

// Each level of constant conditionals inside one another takes a sweep.
constexpr int kDeepestConstantBranch = 100;

absl::flat_hash_set<std::string> SetOf(const std::vector<std::string>& names) { return {names.begin(), names.end()}; }

void RefuseTensorListedTwice(const Interface& interface) {
  if (!interface.inputs_are_required() || !interface.outputs_are_listed) return;
  absl::flat_hash_set<std::pair<Node*, int>> fed;
  for (const auto& [node, port] : interface.Tensors(Interface::kInputs)) fed.emplace(node, port);
  for (const auto& [node, port] : interface.Tensors(Interface::kOutputs)) {
    if (fed.contains({node, port})) throw Invalid("'", node->name(), "' is listed as both an input and an output");
  }
}

void FoldConstants(TransformFuncContext& context, Rewriter& rw) {
  Graph& graph = rw.graph();
  RequireListedNodes(graph);
  RefuseTensorListedTwice(graph.interface());
  const bool clear_output_shapes = context.Bool("clear_output_shapes");
  for (Node& node : graph) {
    if (clear_output_shapes && !node.fed()) node.RemoveAttr(kOutputShapesAttr);
    if (node.roles().must_be_fed && node.Is("PlaceholderWithDefault")) {
      CutAt(rw, node, std::nullopt, {ShapeOf(node.attr("shape").shape())});
    }
  }

  const auto ops = SetOf(context.Strings("exclude_op")), names = SetOf(context.Strings("exclude_node"));
  FoldingLimits limits;
  limits.excluded = [&](const Node& node) { return ops.contains(node.op()) || names.contains(node.name()); };
  limits.max_result_bytes = context.Int("max_constant_size_in_bytes");
  std::optional<Shapes> stored_shapes;
  if (!clear_output_shapes) limits.shapes = &stored_shapes.emplace(graph, /*trust_stored_shapes=*/true);

  RemoveUnneededNodes(graph);
  Worklist worklist(rw, {FoldingRule(limits)});
  for (int depth = 0; depth < kDeepestConstantBranch; ++depth) {
    const int64_t edits = graph.edits();
    worklist.Sweep();
    const bool collapsed = CollapseConstantBranches(rw);
    if (graph.edits() != edits) RemoveUnneededNodes(graph);
    if (!collapsed) break;
  }
  AddDefaultAttrs(graph);
}

REGISTER_GRAPH_TRANSFORM("fold_constants", FoldConstants)
    .Help(
        "Replaces constant expressions by their values, using TensorFlow's CPU kernels and static shapes, and a "
        "conditional on a constant by the branch taken. An unlisted PlaceholderWithDefault counts as its default. "
        "Nodes that the outputs do not need go.")
    .Takes(Parameter::Bool("clear_output_shapes", "Drops `_output_shapes` first, as they are often stale.")
               .Default("true"))
    .Takes(Parameter::String("exclude_op", "An op type that is not folded.").Repeated())
    .Takes(Parameter::String("exclude_node", "A node that is not folded.").Repeated())
    .Takes(Parameter::Int("max_constant_size_in_bytes", "The largest result of a fold that makes the graph larger.")
               .Default("10485760")
               .AtLeast(0))
    .MakesNamesWith({"__cf__"})
    .Folds();

}  // namespace
}  // namespace graph_transforms
