// LoadedGraph: a graph that is checked for safety, initialised and ready to run in a TensorFlow session.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cc/freeze/prepare.h"
#include "cc/freeze/signatures.h"
#include "cc/runtime/session.h"
#include "cc/verify/safety.h"

namespace graph_transforms {

// Nodes to run, once, before any output is fetched.
struct Setup {
  Feeds feeds;
  std::vector<std::string> targets;
};

// Runs the initialisers in the graph's interface, with the paths of the model's assets.
Setup InitializerSetup(const Graph& graph, const Model& model);
// How the model as it was saved restores its variables and fills its tables.
std::vector<Setup> SetupsOf(const Original& original, const Model& model);

// Holds the part of a graph between `ends`, which may be any tensors. The graph itself need not outlive it.
// Every failure is an Error, including the refusal to run a graph that could write files or call out.
class LoadedGraph {
 public:
  LoadedGraph(const Graph& graph, const Ends& ends, std::vector<Setup> setups = {},
              Executable::Weights weights = Executable::kFed);

  // Starts a new session, in which all state is as the setups leave it. The first run does so if no one has.
  void Start(const SessionOptions& options = {});
  // Ends the session, and frees its memory.
  void Stop() { session_.reset(); }
  bool running() const { return session_ && session_->alive(); }

  std::vector<Tensor> Run(const Feeds& feeds) { return Run(feeds, outputs_); }
  // Fetches only some of the ends' outputs.
  std::vector<Tensor> Run(const Feeds& feeds, const std::vector<std::string>& outputs,
                          const std::vector<std::string>& targets = {});

  // That of the latest start.
  Session& session() { return *session_; }
  const Behavior& behavior() const { return behavior_; }

 private:
  std::vector<std::string> outputs_;
  std::vector<Setup> setups_;
  Behavior behavior_;
  std::unique_ptr<const Executable> executable_;
  std::unique_ptr<Session> session_;
};

}  // namespace graph_transforms
