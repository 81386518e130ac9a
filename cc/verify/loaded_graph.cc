#include "cc/verify/loaded_graph.h"

#include "absl/strings/match.h"
#include "cc/freeze/freezing.h"
#include "cc/passes/prune.h"
#include "cc/rewrite/shapes.h"
#include "cc/verify/safety.h"

namespace graph_transforms {
namespace {

// For ops that make much out of little. Linux would grant the memory, and then kill the process for using it.
void RefuseHugeResult(Node& node, Shapes& shapes) {
  constexpr double kMostBytes = 4e9;
  double bytes = std::max<size_t>(1, ElementSize(OutputType(node).value_or(tensorflow::DT_FLOAT)));
  for (int64_t size : shapes.Of(node).value_or(Dims())) bytes *= std::abs(size);
  if (bytes > kMostBytes) throw Failure("node '", node.name(), "' needs more than 4 GB of memory");
}

}  // namespace

LoadedGraph::LoadedGraph(const Graph& whole, const Ends& ends, const std::vector<Setup>& setups)
    : outputs_(ends.outputs) {
  Graph graph = whole;
  Interface& interface = graph.interface();
  interface.Clear();
  interface.RequireInputs(true);
  interface.Set(Interface::kInputs, ends.inputs);
  interface.Set(Interface::kOutputs, ends.outputs);
  for (const Setup& setup : setups) {
    for (const std::string& name : setup.targets) interface.Add(Interface::kInitializers, name);
    for (const auto& [name, path] : setup.feeds) interface.Add(Interface::kAssetPaths, name);
  }
  RequireListedNodes(graph);
  Rewriter rw(graph);
  CutAtComputedInputs(rw);
  RemoveUnneededNodes(graph);
  graph.library().KeepOnlyNeededBy(graph);
  RefuseUpdatesOfFrozenVariables(graph);
  if (const std::optional<std::string> why = WhyUnsafeToRun(graph)) throw Failure(*why);

  Shapes shapes(graph);
  for (Node& node : graph) {
    may_vary_ |= rw.effects().Of(node) >= Effect::kRead;
    reads_files_ |= ReadsFile(node);
    if (node.IsAnyOf({"Fill", "Tile", "BroadcastTo", "Pad", "PadV2", "Range", "OneHot", "Empty"}) ||
        absl::StrContains(node.op(), "Random")) {
      RefuseHugeResult(node, shapes);
    }
  }
  for (const auto& function : graph.library().functions()) {
    for (const Node& node : *function->body().graph) reads_files_ |= ReadsFile(node);
  }
  session_ = std::make_unique<Session>(graph);
  for (const Setup& setup : setups) {
    if (!setup.targets.empty()) session_->Run(setup.feeds, {}, setup.targets);
  }
}

std::vector<Tensor> LoadedGraph::Run(const Feeds& feeds) {
  for (const auto& [name, value] : feeds) {
    if (reads_files_ && HoldsUrl(value)) throw Failure("input '", name, "' names a file that may not be local");
  }
  return session_->Run(feeds, outputs_);
}

}  // namespace graph_transforms
