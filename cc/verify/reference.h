// Reference: inputs for a model and the outputs that it gave, against which any number of graphs can be compared:
//
//   Reference reference(graph, model, {});
//   ... change a copy of the graph ...
//   if (reference.Compare(copy, /*lossy=*/true).mismatch) ...
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cc/freeze/prepare.h"
#include "cc/verify/trial.h"

namespace graph_transforms {

struct ReferenceOptions {
  // By input name or signature key, as in an .npz file. Those left out are made up. Each batch is a call of its own.
  std::vector<std::map<std::string, Tensor>> batches;
  // In place of the default for the graph's precision.
  std::optional<double> tolerance;
  // Lossy graphs will be compared, for which outputs that are labels need more inputs.
  bool lossy = false;
  // The graphs will have lost updates of state on purpose, so that only their first call is the same.
  bool first_call_only = false;
};

struct Comparison {
  std::map<std::string, double> errors;        // By the output's name in the compared graph.
  std::map<std::string, Agreement> agreement;  // For outputs that may be the scores of classes.
  double worst = 0;                            // Infinite if the graph does not run.
  double tolerance = 0;
  std::optional<std::string> mismatch;  // What is wrong, if `worst` is over the tolerance.
  std::set<std::string> warnings;       // What the user should know of how the comparison was made.
};

// Making one fails only if the given inputs do not fit. What cannot be run is left out, and why_incomplete says so.
class Reference {
 public:
  // The model as it was saved, for comparing `result` and the graphs on the way to it.
  Reference(const Original& original, const Graph& result, Model& model, const ReferenceOptions& options);
  // The graph that transforms work on, as it is now. `model` gives its signatures and assets, and may be empty.
  Reference(const Graph& graph, Model& model, const ReferenceOptions& options);

  // A search that compares many graphs may halve its cost with kOneWay, which does not try oneDNN both on and off.
  enum Ways { kBothWays, kOneWay };
  Comparison Compare(const Graph& graph, bool lossy, Ways ways = kBothWays);

  // Whether nothing at all can be compared, so that every graph would pass.
  bool empty() const { return trials_.empty(); }
  std::optional<std::string> why_incomplete() const;

 private:
  void Prepare(const Graph& reference, const Graph& result, const std::vector<Setup>& setups);
  // Makes a trial of these calls or, failing that, of each half of them.
  void AddTrials(const Graph& reference, const std::vector<Setup>& setups, absl::Span<const Call> calls,
                 const Trial::Options& options);
  void NoteGap(absl::Span<const Call> calls, std::string_view why);
  void CompareWith(Trial& trial, const Graph& graph, bool lossy, Ways ways, Comparison& comparison);
  void WarnOfOutputsNotCompared(std::set<std::string>& warnings) const;

  Model& model_;
  const ReferenceOptions options_;
  Precision precision_ = Precision::kFloat;
  size_t call_count_ = 0;
  double seconds_lost_ = 0;  // On trials that failed.
  std::vector<Trial> trials_;
  std::vector<std::string> gaps_;
};

}  // namespace graph_transforms
