// Trial: a sequence of calls in one session, with the reference graph's results. Replaying it on another graph measures
// that graph's error. A Reference (reference.h) is made of trials.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cc/verify/calls.h"
#include "cc/verify/difference.h"
#include "cc/verify/loaded_graph.h"

namespace graph_transforms {

// The errors of a graph, by the names that the outputs have in the reference.
using Errors = std::map<std::string, double>;

class Trial {
 public:
  struct Options {
    std::vector<std::map<std::string, Tensor>> batches;  // By input. The others are made up.
    bool lossy = false;
    bool first_call_only = false;
  };
  struct Settings {
    bool optimizers, onednn;
  };

  // Finds inputs on which the reference runs, and runs it. Fails, saying why, if there is nothing to compare.
  Trial(LoadedGraph reference, std::vector<Call> calls, const Options& options);

  // Loads the part of a graph that these calls need.
  LoadedGraph Load(const Graph& graph, const Setup& initializers) const;
  // Makes the calls under these settings. Gives nothing if neither graph runs under them, and fails if only the
  // reference does. The reference is run again only if the graph fails, or is off by more than `tolerance`.
  std::optional<Errors> Measure(const Graph& graph, LoadedGraph& loaded, Settings settings, Precision precision,
                                double tolerance);

  // For the graph that was last measured, by output.
  const std::map<std::string, Agreement>& last_agreement() const { return last_agreement_; }

  // How the reference was run.
  Settings settings() const { return {session_options_.optimizers, session_options_.onednn}; }
  // These are compared only in type.
  const std::set<std::string>& random_outputs() const { return random_outputs_; }
  // Those that are empty or not finite on these inputs, so that little about them is compared.
  std::vector<std::string> OutputsWithoutValues() const;

 private:
  struct Step {
    size_t call;
    Feeds feeds;
  };
  // For each step, the outputs of its call.
  using Results = std::vector<std::vector<Tensor>>;

  void Record(const Options& options);
  // Finds inputs on which the call runs, and records them and the results. Returns which guess of SampleInputs worked.
  int FindInputs(size_t call, const Options& options);
  int RoundsNeeded(const Options& options) const;
  void FindRandomOutputs();
  // `graph` is that which was loaded, or null for the reference.
  Results Play(LoadedGraph& loaded, const Graph* graph, const SessionOptions& options) const;
  // The values that one output of a call has over all rounds.
  std::vector<Tensor> Rounds(const Results& results, size_t call, size_t output) const;
  void CountAgreement(const Results& found);
  Errors Between(const Results& expected, const Results& found, Precision precision) const;
  // What the reference gives under these settings, or null if it does not run.
  const Results* ExpectedUnder(Settings settings);

  LoadedGraph reference_;
  std::vector<Call> calls_;
  SessionOptions session_options_;
  std::vector<Step> steps_;
  Results expected_;
  std::map<std::pair<bool, bool>, std::optional<Results>> expected_under_;
  std::set<std::string> random_outputs_;
  bool has_several_batches_ = false;
  std::map<std::string, Agreement> last_agreement_;
};

}  // namespace graph_transforms
