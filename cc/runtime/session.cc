#include "cc/runtime/session.h"

#include <algorithm>
#include <filesystem>

#include "cc/graph/writer.h"
#include "cc/runtime/kernels.h"
#include "cc/runtime/runner.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {
namespace {

// Constants stay as they are, smallest first, up to this many bytes in all.
constexpr size_t kMostInlineBytes = 1 << 20;
// The optimisers look at the values of small constants, such as shapes, biases and scales, so these always stay.
constexpr size_t kSmallestFedBytes = 16 << 10;
// TensorFlow keeps much of the memory that it has used, so a runner that has been larger than this is not kept.
constexpr int64_t kLargestKeptRunner = int64_t{768} << 20;

std::vector<Node*> ConstantsToFeed(const Graph& graph) {
  std::vector<Node*> large;
  for (Node& node : graph) {
    const bool is_large = node.Is("Const") && node.content().size() >= kSmallestFedBytes;
    if (is_large && !node.listed() && node.controls().empty()) large.push_back(&node);
  }
  const auto smaller = [](const Node* a, const Node* b) { return a->content().size() < b->content().size(); };
  std::stable_sort(large.begin(), large.end(), smaller);
  auto first = large.begin();
  for (size_t kept = 0; first != large.end() && (kept += (*first)->content().size()) <= kMostInlineBytes;) ++first;
  return {first, large.end()};
}

// Returns whether a node has a custom op.
bool CheckNodes(const Graph& graph) {
  bool custom = false;
  for (const Node& node : graph) {
    if (node.Is("Const") && !node.value() && node.attr("dtype").type() != tensorflow::DT_VARIANT)
      throw Invalid("the value of node '", node.name(), "' is damaged, or too large to expand");
    custom |= node.op_info().def() && !node.op_info().is_standard();
  }
  return custom;
}

}  // namespace

bool IsRandom(const Op& op) {
  const auto is_seed = [](const OpDef::AttrDef& attr) { return attr.name() == "seed2"; };
  return op.def() && std::any_of(op.def()->attr().begin(), op.def()->attr().end(), is_seed);
}

Executable::Executable(const Graph& original, Weights how) {
  bool has_custom_op = CheckNodes(original);
  for (const auto& function : original.library().functions()) {
    const FunctionBody& body = function->body();
    if (!body.problem.empty()) throw Invalid("function '", function->name(), "' cannot be checked: ", body.problem);
    if (function->signature().attr_size() == 0) has_custom_op |= CheckNodes(*body.graph);
  }
  if (has_custom_op) op_libraries = LoadedOpLibraries();

  Graph graph = original;
  for (Node& node : graph) {
    node.SetDevice("");
    node.RemoveAttr(kColocationAttr);
    node.RemoveAttr(kOutputShapesAttr);
  }
  for (Node* constant : how == kFed ? ConstantsToFeed(graph) : std::vector<Node*>()) {
    const Tensor value = *constant->value();
    Node& fed = graph.Add(absl::StrCat(constant->name(), "/fed"), "Placeholder").SetType("dtype", value.dtype());
    weights.emplace_back(fed.name(), value);
    // The optimisers trust no shape of a fed tensor, but what they fuse depends on the shapes of weights.
    constant->ResetOp("EnsureShape");
    constant->SetType("T", value.dtype()).SetShape("shape", value.dims()).AddInput(fed);
  }
  graph_def = WriteGraph(graph).ToString();
}

template <typename... Values>
Feeds Session::Ask(const Values&... values) {
  if (!runner_) throw Failure("its session has ended");
  // If anything cuts the exchange short, the runner goes with it.
  std::unique_ptr<Runner> runner = std::move(runner_);
  Channel& channel = runner->channel();
  try {
    channel.Send(values...);
    const auto code = channel.Receive<absl::StatusCode>();
    const auto message = channel.Receive<std::string>();
    Feeds tensors = channel.Receive<Feeds>();
    usage_ = channel.Receive<Usage>();
    runner_ = std::move(runner);
    if (code != absl::StatusCode::kOk) throw Error(code, message);
    return tensors;
  } catch (const Error& error) {
    if (runner && error.code() == absl::StatusCode::kAborted) throw Error(error.code(), runner->CauseOfDeath());
    throw;
  }
}

Session::Session(const Executable& executable, const SessionOptions& options)
    : runner_(options.new_runner ? std::make_unique<Runner>(options.onednn) : Runner::Take(options.onednn)),
      keep_runner_(!options.new_runner) {
  runner_->channel().LimitWaits(options.seconds);
  std::error_code ignored;
  const std::string folder = std::filesystem::current_path(ignored);
  Ask(kLoad, options, folder, executable.op_libraries, executable.graph_def, executable.weights);
}

Session::~Session() {
  if (!runner_ || !keep_runner_ || usage_.peak_bytes > kLargestKeptRunner) return;
  try {
    runner_->channel().Send(kClose);
    Runner::GiveBack(std::move(runner_));
  } catch (const Error&) {
    // A runner that has died is not kept.
  }
}

std::vector<Tensor> Session::Run(const Feeds& feeds, const std::vector<std::string>& outputs,
                                 const std::vector<std::string>& targets) {
  std::vector<Tensor> results;
  for (auto& [name, tensor] : Ask(kRun, feeds, outputs, targets)) results.push_back(std::move(tensor));
  return results;
}

std::string Session::Trace(const Feeds& feeds, const std::vector<std::string>& outputs) {
  return Ask(kTrace, feeds, outputs, std::vector<std::string>()).front().second.strings().front();
}

}  // namespace graph_transforms
