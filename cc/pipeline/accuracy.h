// Lets a lossy transform run the model: to measure its error against the limit, and to see the values of tensors on the
// user's calibration inputs. Nothing runs until a transform asks.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cc/pipeline/driver.h"
#include "cc/pipeline/transform_graph.h"
#include "cc/verify/reference.h"

namespace graph_transforms {

// The parameter of each transform that can keep its error within a limit.
inline constexpr std::string_view kMaxError = "max_error";

class Accuracy {
 public:
  // In a run that is `verified`, a step without its own limit has a share of verification's tolerance.
  Accuracy(const Pipeline& pipeline, Model& model, const Request& request, bool verified);

  // For the driver.
  void BeginStep(size_t step, const Graph& graph);
  // The inputs and tolerance in use. Verification takes the same, so that it accepts what the steps accepted.
  const ReferenceOptions& reference_options() const { return options_; }

  bool has_limit() const { return limits_[step_].has_value(); }
  // The largest error that the present step may leave. Nothing if there is no limit, or only the default one and the
  // model cannot be run.
  std::optional<double> Limit();
  // The error against the graph as it was before the first lossy step. Call Limit first. With `decisive`, it runs with
  // oneDNN both on and off, which takes twice as long.
  double ErrorOf(const Graph& graph, bool decisive);

  bool has_calibration_inputs() const { return !request_.calibration_inputs.empty(); }
  // Runs the graph on each calibration batch, and calls `see` with the index and value of each of these float32 tensors
  // that can be computed from the batch.
  void Watch(const Graph& graph, const std::vector<Output>& tensors,
             absl::FunctionRef<void(size_t, const Tensor&)> see);

 private:
  const Pipeline& pipeline_;
  Model& model_;
  const Request& request_;
  ReferenceOptions options_;
  std::vector<std::optional<double>> limits_;  // By step.
  size_t step_ = 0;
  std::optional<Graph> exact_;
  std::optional<Reference> reference_;
};

}  // namespace graph_transforms
