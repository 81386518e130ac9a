#include <algorithm>

#include "cc/graph/order.h"
#include "cc/passes/inlining.h"
#include "cc/passes/provenance.h"
#include "cc/passes/prune.h"
#include "cc/passes/simplify.h"
#include "cc/pipeline/plugins.h"
#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

std::vector<std::string_view> RuleNames() {
  std::vector<std::string_view> names;
  for (const Rule& rule : DescribeRules(ActivePlugins().rules)) names.push_back(rule.name);
  return names;
}

SimplifyOptions OptionsOf(const TransformFuncContext& context) {
  const SimplifyOptions options{context.String("target") == "tensorflow" ? Rule::kTensorFlow : Rule::kPortable,
                                context.Strings("skip"), ActivePlugins().rules};
  for (const std::string& name : options.skipped) {
    const std::vector<std::string_view> names = RuleNames();
    if (std::count(names.begin(), names.end(), name) > 0) continue;
    throw Invalid("there is no rule '", name, "' to skip.", DidYouMean(name, names),
                  " transform_graph --help=optimize_for_inference lists them");
  }
  return options;
}

std::string TableOfRules() {
  std::string table = "| Rule | Does |\n| --- | --- |\n";
  for (const Rule& rule : DescribeRules(ActivePlugins().rules)) {
    absl::StrAppend(&table, "| `", rule.name, "` | ", rule.help,
                    rule.target == Rule::kTensorFlow ? " Only with `target=tensorflow`." : "", " |\n");
  }
  return table;
}

void OptimizeForInference(TransformFuncContext& context, Rewriter& rw) {
  const SimplifyOptions options = OptionsOf(context);
  Graph& graph = rw.graph();
  RequireListedNodes(graph);
  CutAtComputedInputs(rw);
  RemoveUnneededNodes(graph);
  InlineAllCalls(rw);
  for (Node& node : graph) {
    if (!node.fed()) node.RemoveAttr(kOutputShapesAttr);
  }

  Simplify(rw, options);
  graph.library().KeepOnlyNeededBy(graph);
  DropSourcePaths(graph);
  graph.Reorder(TopologicalOrder(graph));
}

REGISTER_GRAPH_TRANSFORM("optimize_for_inference", OptimizeForInference)
    .Help(
        "The transform to use when in doubt. It inlines calls, cuts to the outputs, drops dead training branches, "
        "applies "
        "the rules below until none applies, inside loops and conditionals too, and sorts. Results change by rounding "
        "at most, and quantized weights stay quantized.")
    .Takes(Parameter::String("target",
                             "`portable` writes only standard ops that converters know. `tensorflow` also uses forms "
                             "that only TensorFlow runs well.")
               .OneOf({"portable", "tensorflow"})
               .Default("portable"))
    .Takes(Parameter::String("skip", "A rule that is not applied.").Repeated())
    .MoreHelp(TableOfRules)
    .ForInference()
    .Folds()
    .AppliesRules();

}  // namespace
}  // namespace graph_transforms
