#include "cc/runtime/session.h"

#include <algorithm>

#include "cc/graph/order.h"
#include "cc/graph/proto.h"
#include "cc/graph/writer.h"
#include "cc/runtime/convert.h"
#include "cc/runtime/evaluator.h"
#include "cc/runtime/kernels.h"
#include "tensorflow/core/framework/graph.pb.h"
#include "tensorflow/core/framework/op_def.pb.h"
#include "tensorflow/core/public/session.h"

namespace graph_transforms {
namespace {

namespace tf = tensorflow;

tf::SessionOptions PlainOptions() {
  tf::SessionOptions options;
  tf::ConfigProto& config = options.config;
  config.mutable_graph_options()->mutable_rewrite_options()->set_disable_meta_optimizer(true);
  config.mutable_graph_options()->mutable_optimizer_options()->set_opt_level(tf::OptimizerOptions::L0);
  (*config.mutable_device_count())["GPU"] = 0;
  config.set_allow_soft_placement(true);
  config.set_isolate_session_state(true);
  config.set_use_per_session_threads(true);
  config.set_operation_timeout_in_ms(Session::kTimeoutSeconds * 1000);
  return options;
}

// A call optimises its function as its own attribute says, whatever the session's options are.
void MakeCallsPlain(google::protobuf::RepeatedPtrField<tf::NodeDef>& nodes) {
  tf::ConfigProto config;
  *config.mutable_graph_options() = PlainOptions().config.graph_options();
  for (tf::NodeDef& node : nodes) {
    if (node.op() != "PartitionedCall" && node.op() != "StatefulPartitionedCall") continue;
    node.mutable_attr()->erase("config");
    (*node.mutable_attr())["config_proto"].set_s(Serialize(config));
  }
}

void Check(const absl::Status& status) {
  // TensorFlow adds lines that point into its own graph.
  if (!status.ok()) throw Error(status.code(), std::string(status.message().substr(0, status.message().find('\n'))));
}

// A session takes much of this for granted, and aborts if it does not hold.
void RefuseMalformedNodes(const Graph& graph, Evaluator& evaluator) {
  for (const Node& node : graph) {
    const std::string name = absl::StrCat("node '", node.name(), "' is malformed");
    const auto closes_loop = [&](const Output& edge) { return IsBackEdge(*edge, node); };
    if (const int back_edges = std::count_if(node.inputs().begin(), node.inputs().end(), closes_loop)) {
      if (back_edges != 1 || node.input_count() != 2)
        throw Invalid(name, ": a loop's Merge takes one Enter and one NextIteration");
    }
    if (node.Is("Const")) {
      if (!node.value() && node.attr("dtype").type() != tf::DT_VARIANT)
        throw Invalid(name, ": its value is damaged, or too large to expand");
    } else if (node.op_info().def() && !node.IsAnyOf({"_Arg", "_Retval"})) {
      ThrowIfError(evaluator.Validate(node), name);
    }
  }
}

}  // namespace

struct Session::Impl {
  std::unique_ptr<tf::Session> session;
  std::vector<std::pair<std::string, tf::Tensor>> weights;
};

Session::Session(const Graph& graph) : impl_(std::make_unique<Impl>()) {
  // A session copies its GraphDef several times, and cannot take one of over 2 GiB, so large constants are fed.
  constexpr size_t kSmallestFedBytes = 16 << 10;
  LoadKernels();
  Evaluator evaluator(graph);
  RefuseMalformedNodes(graph, evaluator);
  for (const auto& function : graph.library().functions()) {
    if (!function->body().problem.empty())
      throw Invalid("function '", function->name(), "' cannot be checked: ", function->body().problem);
    if (function->signature().attr_size() == 0) RefuseMalformedNodes(*function->body().graph, evaluator);
  }
  Graph plain = graph;
  for (Node& node : plain) {
    node.SetDevice("");
    node.RemoveAttr(kColocationAttr);
    node.RemoveAttr(kOutputShapesAttr);
    const std::optional<Tensor> value = node.value();
    if (!value || node.content().size() < kSmallestFedBytes || node.listed() || !node.controls().empty()) continue;
    impl_->weights.emplace_back(node.name(), ToTensorFlow(*value));
    node.SetOp("Placeholder");
    node.RemoveAttr(kValueAttr);
    node.SetShape("shape", value->dims());
  }
  tf::Session* session = nullptr;
  Check(tf::NewSession(PlainOptions(), &session));
  impl_->session.reset(session);
  auto def = Parse<tf::GraphDef>(WriteGraph(plain).ToString());
  MakeCallsPlain(*def.mutable_node());
  for (tf::FunctionDef& function : *def.mutable_library()->mutable_function())
    MakeCallsPlain(*function.mutable_node_def());
  Check(session->Create(std::move(def)));
}

Session::~Session() = default;

std::vector<Tensor> Session::Run(const Feeds& feeds, const std::vector<std::string>& outputs,
                                 const std::vector<std::string>& targets) {
  std::vector<std::pair<std::string, tf::Tensor>> all_feeds = impl_->weights;
  for (const auto& [name, value] : feeds) all_feeds.emplace_back(name, ToTensorFlow(value));
  std::vector<tf::Tensor> fetched;
  Check(impl_->session->Run(all_feeds, outputs, targets, &fetched));
  std::vector<Tensor> results;
  for (size_t i = 0; i < fetched.size(); ++i) {
    const std::optional<Tensor> result = FromTensorFlow(fetched[i]);
    if (!result) throw Failure("output '", outputs[i], "' is a ", TypeName(fetched[i].dtype()), ", which has no value");
    results.push_back(*result);
  }
  return results;
}

}  // namespace graph_transforms
