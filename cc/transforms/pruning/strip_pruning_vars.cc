#include "cc/freeze/updates.h"
#include "cc/freeze/variables.h"
#include "cc/passes/prune.h"
#include "cc/pipeline/registry.h"
#include "cc/transforms/pruning/masks.h"

namespace graph_transforms {
namespace {

void Record(TransformFuncContext& context, const std::vector<MaskedLayer>& layers) {
  context.report().masked.insert(context.report().masked.end(), layers.begin(), layers.end());
}

// Reads of what were variables no longer have anything to wait for, and would keep the masks alive.
void Tidy(Rewriter& rw) {
  RemoveControlEdges(rw, [&](Node& source, Node&) { return rw.effects().UpTo(source) == Effect::kNone; });
  RemoveUnneededNodes(rw.graph());
}

void DropTrainingUpdates(TransformFuncContext& context, Rewriter& rw) {
  RequireListedNodes(rw.graph());
  std::vector<MaskedLayer> layers;
  FreezeSteadyVariables(rw, context.report(), [&](Rewriter& frozen) {
    layers = ApplyWrittenBackMasks(frozen);
    StopTrackingStatistics(frozen);
  });
  Record(context, layers);
  Tidy(rw);
}

REGISTER_GRAPH_TRANSFORM("drop_training_updates", DropTrainingUpdates)
    .Help(
        "Lets a checkpoint or SavedModel be frozen although its outputs update variables as training libraries do. "
        "Fake-quantization ranges and batch-norm averages keep their stored values, and a mask that is written back "
        "into its weights on each run is applied once.")
    .DropsUpdates();

void StripPruningVars(TransformFuncContext& context, Rewriter& rw) {
  Graph& graph = rw.graph();
  Report& report = context.report();
  const size_t known_layers = report.masked.size();
  DropTrainingUpdates(context, rw);
  Record(context, FoldMasks(rw));
  Tidy(rw);

  if (report.masked.size() == known_layers)
    report.notes.push_back("nothing pruned was found: no constant is multiplied by a mask");

  for (const Node& node : graph) {
    if (IsVariable(node) && graph.interface().empty(Interface::kInitializers)) {
      throw Invalid("'", node.name(), "' is a variable, so the graph is not frozen; start from its checkpoint");
    }
  }
}

REGISTER_GRAPH_TRANSFORM("strip_pruning_vars", StripPruningVars)
    .Help(
        "Does drop_training_updates, and replaces each product of weights and a pruning mask by one constant of the "
        "same name. Masks that can be fed are left alone.")
    .ForInference()
    .DropsUpdates();

}  // namespace
}  // namespace graph_transforms
