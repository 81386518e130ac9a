// Runs a graph in TensorFlow, on the CPU, in a runner (see runner.h).
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "cc/graph/graph.h"

namespace graph_transforms {

class Runner;

using Feeds = std::vector<std::pair<std::string, Tensor>>;

// The defaults are what users get from TensorFlow, except that it turns oneDNN on for some processors.
struct SessionOptions {
  bool optimizers = true;
  bool onednn = false;
  // If not 0, every random op has this seed in place of its own.
  int seed = 0;
  // The longest that loading, or one run, may take.
  int seconds = 60;
};

// Whether the op draws random numbers from a seed in its attributes.
bool IsRandom(const Op& op);

// A graph in the form that a session takes.
struct Executable {
  explicit Executable(const Graph& graph);

  std::string graph_def;
  // TensorFlow's optimisers copy a GraphDef dozens of times, and it cannot hold 2 GiB, so large constants are fed.
  Feeds weights;
  std::vector<std::string> op_libraries;
};

// What a runner's process has used so far.
struct Usage {
  int64_t peak_bytes = 0;
};

// It runs whatever it is given, so check the graph with ExamineForRunning first. Every failure is an Error.
class Session {
 public:
  // What a runner is asked to do.
  enum Request { kLoad, kRun, kClose };

  Session(const Executable& executable, const SessionOptions& options);
  ~Session();

  // Fetches `outputs`, and runs `targets`.
  std::vector<Tensor> Run(const Feeds& feeds, const std::vector<std::string>& outputs,
                          const std::vector<std::string>& targets = {});
  // False after a crash or a timeout, which ends the session.
  bool alive() const { return runner_ != nullptr; }

 private:
  // Sends a request and returns the tensors in the reply.
  template <typename... Values>
  Feeds Ask(const Values&... values);

  std::unique_ptr<Runner> runner_;
  Usage usage_;
};

}  // namespace graph_transforms
