// What happens inside a runner: the other half of session.cc.
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>

#include "cc/graph/proto.h"
#include "cc/runtime/convert.h"
#include "cc/runtime/kernels.h"
#include "cc/runtime/runner.h"
#include "cc/runtime/session.h"
#include "tensorflow/core/framework/graph.pb.h"
#include "tensorflow/core/public/session.h"

namespace graph_transforms {
namespace {

namespace tf = tensorflow;
using Names = std::vector<std::string>;

void Check(const absl::Status& status) {
  // TensorFlow adds lines that point into its own graph.
  if (!status.ok()) throw Error(status.code(), std::string(status.message().substr(0, status.message().find('\n'))));
}

tf::GraphOptions GraphOptionsFor(const SessionOptions& options) {
  tf::GraphOptions graph_options;
  if (options.optimizers) return graph_options;
  graph_options.mutable_rewrite_options()->set_disable_meta_optimizer(true);
  graph_options.mutable_optimizer_options()->set_opt_level(tf::OptimizerOptions::L0);
  return graph_options;
}

void Adapt(google::protobuf::RepeatedPtrField<tf::NodeDef>& nodes, const SessionOptions& options) {
  int random_ops = 0;
  for (tf::NodeDef& node : nodes) {
    auto& attrs = *node.mutable_attr();
    // A call optimises its function as its own attribute says, whatever the session's options are.
    if (!options.optimizers && (node.op() == "PartitionedCall" || node.op() == "StatefulPartitionedCall")) {
      tf::ConfigProto config;
      *config.mutable_graph_options() = GraphOptionsFor(options);
      attrs.erase("config");
      attrs["config_proto"].set_s(Serialize(config));
    }
    if (options.seed != 0 && IsRandom(Op(node.op()))) {
      attrs["seed"].set_i(options.seed);
      attrs["seed2"].set_i(options.seeds_differ ? ++random_ops : options.seed);
    }
  }
}

std::string WithoutValues(tf::RunMetadata& metadata) {
  for (tf::GraphDef& graph : *metadata.mutable_partition_graphs()) {
    for (tf::NodeDef& node : *graph.mutable_node()) node.mutable_attr()->erase("value");
  }
  return Serialize(metadata);
}

class Server {
 public:
  explicit Server(Channel& channel) : channel_(channel) {}

  void Load() {
    const auto options = channel_.Receive<SessionOptions>();
    const auto folder = channel_.Receive<std::string>();
    const auto op_libraries = channel_.Receive<Names>();
    auto graph_def = channel_.Receive<std::string>();
    weights_ = channel_.Receive<Feeds>();
    seconds_ = 0;
    Reply([&] {
      std::error_code ignored;
      std::filesystem::current_path(folder, ignored);
      for (const std::string& library : op_libraries) LoadOpLibrary(library);
      auto graph = Parse<tf::GraphDef>(std::exchange(graph_def, {}));
      Adapt(*graph.mutable_node(), options);
      for (tf::FunctionDef& function : *graph.mutable_library()->mutable_function())
        Adapt(*function.mutable_node_def(), options);

      tf::SessionOptions tf_options;
      *tf_options.config.mutable_graph_options() = GraphOptionsFor(options);
      (*tf_options.config.mutable_device_count())["GPU"] = 0;
      tf_options.config.set_allow_soft_placement(true);
      tf_options.config.set_intra_op_parallelism_threads(options.threads);
      tf_options.config.set_inter_op_parallelism_threads(options.threads);
      tf::Session* session = nullptr;
      Check(tf::NewSession(tf_options, &session));
      session_.reset(session);
      Check(session->Create(std::move(graph)));
      return Feeds();
    });
  }

  void Run(bool trace) {
    auto feeds = channel_.Receive<Feeds>();
    const auto outputs = channel_.Receive<Names>();
    const auto targets = channel_.Receive<Names>();
    Reply([&] {
      feeds.insert(feeds.end(), weights_.begin(), weights_.end());
      std::vector<std::pair<std::string, tf::Tensor>> inputs;
      for (const auto& [name, value] : feeds) inputs.emplace_back(name, ToTensorFlow(value));
      std::vector<tf::Tensor> fetched;
      tf::RunOptions options;
      options.set_trace_level(trace ? tf::RunOptions::SOFTWARE_TRACE : tf::RunOptions::NO_TRACE);
      options.set_output_partition_graphs(trace);
      tf::RunMetadata metadata;
      Check(session_->Run(options, inputs, outputs, targets, &fetched, &metadata));
      if (trace) return Feeds{{"", Tensor({}, {WithoutValues(metadata)})}};
      Feeds results;
      for (size_t i = 0; i < fetched.size(); ++i) {
        const std::optional<Tensor> result = FromTensorFlow(fetched[i]);
        if (!result) throw Failure("'", outputs[i], "' is a ", TypeName(fetched[i].dtype()), ", which has no value");
        results.emplace_back("", *result);
      }
      return results;
    });
  }

  void Close() {
    session_.reset();
    weights_.clear();
  }

 private:
  // getrusage would count the memory of the process that started this one.
  static int64_t PeakBytes() {
    std::ifstream status("/proc/self/status");
    int64_t kibibytes = 0;
    for (std::string word; status >> word && word != "VmHWM:";) continue;
    status >> kibibytes;
    return kibibytes << 10;
  }

  void Reply(absl::FunctionRef<Feeds()> work) {
    Feeds results;
    absl::Status status;
    const auto start = std::chrono::steady_clock::now();
    try {
      results = work();
    } catch (const Error& error) {
      status = {error.code(), error.what()};
    } catch (const std::bad_alloc&) {
      status = absl::ResourceExhaustedError("it needs more memory than there is");
    }
    seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    channel_.Send(status.code(), std::string(status.message()), results, Usage{PeakBytes(), seconds_});
  }

  Channel& channel_;
  Feeds weights_;
  double seconds_ = 0;
  std::unique_ptr<tf::Session> session_;
};

// A runner outlives the job that started it, so it must not hold that job's pipes and locks open.
void CloseInheritedFiles() {
  std::error_code ignored;
  const std::vector<std::filesystem::path> files(std::filesystem::directory_iterator("/proc/self/fd", ignored), {});
  for (const std::filesystem::path& file : files) {
    if (const int number = std::stoi(file.filename()); number > kRunnerSocket) close(number);
  }
}

}  // namespace

void ServeSessions() {
  CloseInheritedFiles();
  const rlimit no_core_file{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  std::ofstream("/proc/self/oom_score_adj") << 1000;  // If memory runs out, this process is the one to kill.

  // The optimisers allocate and free the graph dozens of times, and fresh pages would cost a fifth of their time.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
  mallopt(M_TOP_PAD, 16 << 20);
  setenv("CUDA_VISIBLE_DEVICES", "-1", /*overwrite=*/true);

  Channel channel(kRunnerSocket);
  std::thread([&] {
    channel.WaitUntilClosed();
    _exit(0);
  }).detach();
  Server server(channel);
  try {
    LoadKernels();
    while (true) {
      const auto request = channel.Receive<Session::Request>();
      if (request == Session::kLoad) server.Load();
      if (request == Session::kRun || request == Session::kTrace) server.Run(request == Session::kTrace);
      if (request == Session::kClose) server.Close();
    }
  } catch (const std::exception&) {
    _exit(1);
  }
}

}  // namespace graph_transforms
