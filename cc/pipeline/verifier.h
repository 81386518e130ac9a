// Verification as a part of a run: whether it happens, what it makes of a mismatch, and whom it blames.
#pragma once

#include <memory>

#include "cc/pipeline/accuracy.h"
#include "cc/pipeline/driver.h"
#include "cc/pipeline/transform_graph.h"
#include "cc/verify/reference.h"

namespace graph_transforms {

class Verifier {
 public:
  // Null if this run is not verified.
  static std::unique_ptr<Verifier> For(const Request& request, const Pipeline& pipeline);
  Verifier(const Request& request, const Pipeline& pipeline);

  // For PrepareModel to fill in.
  Original& original() { return original_; }
  // The graph before the first transform, from which the search for a culprit starts.
  void RememberFrozen(const Graph& graph) { frozen_.emplace(graph); }
  // Compares the model with the original. Fails on a mismatch, or if the user asked for a check that cannot be made.
  void Verify(Model& model, Accuracy& accuracy, Report& report) const;

 private:
  // The step that spoilt the graph, or nothing if it was never right.
  std::string AdviceOn(size_t culprit, Reference& reference, Accuracy& accuracy) const;
  std::optional<size_t> Culprit(Reference& reference, Accuracy& accuracy) const;

  const Pipeline& pipeline_;
  const bool required_;
  Original original_;
  std::optional<Graph> frozen_;
};

}  // namespace graph_transforms
