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
  // Gives each random op another seed, so that two of them do not draw the same numbers.
  bool seeds_differ = false;
  // The longest that loading, or one run, may take.
  int seconds = 60;
  // For each of TensorFlow's two pools; 0 leaves it the choice.
  int threads = 0;
  // Uses a new runner, so that the peak memory and the thread pools are this session's alone.
  bool new_runner = false;
};

// Whether the op draws random numbers from a seed in its attributes.
bool IsRandom(const Op& op);

// A graph in the form that a session takes.
struct Executable {
  // TensorFlow's optimisers copy a GraphDef dozens of times, and it cannot hold 2 GiB, so large constants may be fed.
  enum Weights { kFed, kInGraph };
  Executable(const Graph& graph, Weights how);

  std::string graph_def;
  Feeds weights;
  std::vector<std::string> op_libraries;
};

// What a session has used so far.
struct Usage {
  int64_t peak_bytes = 0;  // Of its runner.
  double seconds = 0;      // Inside TensorFlow.
};

// It runs whatever it is given, so check the graph with ExamineForRunning first. Every failure is an Error.
class Session {
 public:
  // What a runner is asked to do.
  enum Request { kLoad, kRun, kTrace, kClose };

  Session(const Executable& executable, const SessionOptions& options);
  ~Session();

  // Fetches `outputs`, and runs `targets`.
  std::vector<Tensor> Run(const Feeds& feeds, const std::vector<std::string>& outputs,
                          const std::vector<std::string>& targets = {});
  // Runs the outputs, and returns an encoded RunMetadata with each node's statistics, and the graphs that were run.
  std::string Trace(const Feeds& feeds, const std::vector<std::string>& outputs);

  const Usage& usage() const { return usage_; }
  // False after a crash or a timeout, which ends the session.
  bool alive() const { return runner_ != nullptr; }

 private:
  // Sends a request and returns the tensors in the reply.
  template <typename... Values>
  Feeds Ask(const Values&... values);

  std::unique_ptr<Runner> runner_;
  const bool keep_runner_;
  Usage usage_;
};

}  // namespace graph_transforms
