#include "cc/verify/loaded_graph.h"

#include "absl/strings/match.h"
#include "cc/passes/prune.h"
#include "cc/rewrite/shapes.h"

namespace graph_transforms {
namespace {

// For ops that make much out of little. Linux would grant the memory, and then run short of it.
void RefuseHugeResults(const Graph& graph) {
  constexpr double kMostBytes = 4e9;
  Shapes shapes(graph);
  for (Node& node : graph) {
    const bool grows = node.IsAnyOf({"Fill", "Tile", "BroadcastTo", "Pad", "PadV2", "Range", "OneHot", "Empty"});
    if (!grows && !absl::StrContains(node.op(), "Random")) continue;
    double bytes = std::max<size_t>(1, ElementSize(OutputType(node).value_or(tensorflow::DT_FLOAT)));
    for (int64_t size : shapes.Of(node).value_or(Dims())) bytes *= std::abs(size);
    if (bytes > kMostBytes) throw Failure("node '", node.name(), "' needs more than 4 GB of memory");
  }
}

Setup WithAssets(const Graph& graph, const Model& model, const std::vector<Asset>& assets,
                 const std::vector<std::string>& initializers) {
  Setup setup{{}, initializers};
  for (const Asset& asset : assets) {
    const std::string name = graph.interface().CurrentName(asset.tensor);
    if (!graph.Find(TensorName::Parse(name).node)) continue;
    setup.feeds.emplace_back(name, Tensor({}, {std::filesystem::absolute(model.PathOf(asset)).native()}));
  }
  return setup;
}

}  // namespace

Setup InitializerSetup(const Graph& graph, const Model& model) {
  return WithAssets(graph, model, model.assets, graph.interface().Names(Interface::kInitializers));
}

std::vector<Setup> SetupsOf(const Original& original, const Model& model) {
  std::vector<Setup> setups;
  if (const auto& restore = original.restore; restore && !restore->op.empty()) {
    const Tensor checkpoint({}, {std::filesystem::absolute(restore->checkpoint).native()});
    setups.push_back({{{restore->path_tensor, checkpoint}}, {restore->op}});
  }
  if (!original.init_ops.empty())
    setups.push_back(WithAssets(*original.graph, model, original.assets, original.init_ops));
  return setups;
}

LoadedGraph::LoadedGraph(const Graph& whole, const Ends& ends, std::vector<Setup> setups, Executable::Weights weights)
    : outputs_(ends.outputs), setups_(std::move(setups)) {
  Graph graph = whole;
  Interface& interface = graph.interface();
  interface.Clear();
  interface.RequireInputs(true);
  interface.Set(Interface::kInputs, ends.inputs);
  interface.Set(Interface::kOutputs, ends.outputs);
  for (const Setup& setup : setups_) {
    for (const std::string& name : setup.targets) interface.Add(Interface::kInitializers, name);
    for (const auto& [name, path] : setup.feeds) interface.Add(Interface::kAssetPaths, name);
  }
  RequireListedNodes(graph);
  Rewriter rw(graph);
  CutAtComputedInputs(rw);
  RemoveUnneededNodes(graph);
  graph.library().KeepOnlyNeededBy(graph);
  behavior_ = ExamineForRunning(graph);
  RefuseHugeResults(graph);
  executable_ = std::make_unique<Executable>(graph, weights);
}

void LoadedGraph::Start(const SessionOptions& options) {
  Stop();
  session_ = std::make_unique<Session>(*executable_, options);
  for (const Setup& setup : setups_) {
    if (!setup.targets.empty()) Run(setup.feeds, {}, setup.targets);
  }
}

std::vector<Tensor> LoadedGraph::Run(const Feeds& feeds, const std::vector<std::string>& outputs,
                                     const std::vector<std::string>& targets) {
  for (const auto& [name, value] : feeds) {
    if (behavior_.reads_files && HoldsUrl(value))
      throw Failure("input '", name, "' names a file that may not be local");
  }
  if (!session_) Start();
  try {
    return session_->Run(feeds, outputs, targets);
  } catch (const Error& error) {
    if (!behavior_.may_quote_files || !running()) throw;
    throw Error(error.code(), absl::StrCat("TensorFlow reports ", absl::StatusCodeToString(error.code()),
                                           ", in words that are left out because they could quote a local file"));
  }
}

}  // namespace graph_transforms
