// Verifier: decides whether a run is verified, does it, and finds the transform or rule behind a mismatch.
#pragma once

#include <memory>

#include "cc/pipeline/accuracy.h"
#include "cc/pipeline/driver.h"
#include "cc/pipeline/transform_graph.h"
#include "cc/verify/reference.h"

namespace graph_transforms {

bool AsksForVerification(const Request& request);

class Verifier {
 public:
  // One of the changes that led from the frozen graph to the result.
  struct Step {
    std::string transform;  // Empty for edits that the user made.
    Traits traits;
    std::function<void(Graph&)> redo;
  };

  // Null if this run is not verified.
  static std::unique_ptr<Verifier> For(const Request& request, const Pipeline& pipeline);
  explicit Verifier(const Request& request);
  static std::vector<Step> StepsOf(const Pipeline& pipeline, Accuracy& accuracy);

  // For PrepareModel to fill in.
  Original& original() { return original_; }
  // The graph before the first transform, from which the search for a culprit starts.
  void RememberFrozen(const Graph& graph) { frozen_.emplace(graph); }
  // Compares the model with the original. Fails on a mismatch, or if the user asked for a check that cannot be made.
  void Verify(Model& model, const std::vector<Step>& steps, ReferenceOptions options, Report& report) const;

 private:
  // The last step before which the graph still matched the reference, or nothing if it never did.
  std::optional<size_t> Culprit(const std::vector<Step>& steps, Reference& reference) const;
  std::string AdviceOn(const std::vector<Step>& steps, size_t culprit, Reference& reference) const;

  const bool required_;
  Original original_;
  std::optional<Graph> frozen_;
};

}  // namespace graph_transforms
