#include "cc/pipeline/trial.h"

#include "cc/passes/freezing.h"
#include "cc/passes/prune.h"
#include "cc/passes/safety.h"

namespace graph_transforms {

Trial::Trial(const Graph& whole, const Ends& ends, const std::vector<Setup>& setups) : outputs_(ends.outputs) {
  Graph graph = whole;
  Interface& interface = graph.interface() = {};
  interface.inputs = ends.inputs;
  interface.outputs = ends.outputs;
  interface.inputs_are_required = true;
  for (const Setup& setup : setups) {
    interface.initializers.insert(interface.initializers.end(), setup.targets.begin(), setup.targets.end());
    for (const auto& [name, path] : setup.feeds) interface.asset_paths.push_back(name);
  }
  RequireListedNodes(graph);
  graph.MarkListedNodes();
  Rewriter rw(graph);
  CutAtComputedInputs(rw);
  RemoveUnneededNodes(graph);
  graph.library().KeepOnlyNeededBy(graph);
  RefuseUpdatesOfFrozenVariables(graph);
  if (const std::optional<std::string> why = WhyUnsafeToRun(graph)) throw Failure(*why);

  for (const Node& node : graph) may_vary_ |= rw.effects().Of(node) >= Effect::kRead;
  session_ = std::make_unique<Session>(graph);
  for (const Setup& setup : setups) {
    if (!setup.targets.empty()) session_->Run(setup.feeds, {}, setup.targets);
  }
}

}  // namespace graph_transforms
