// What a lossy transform can learn by running the model: how far its outputs have moved, how far they may, and what
// values its tensors take on the user's calibration inputs. Nothing runs until a transform asks.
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
  // The inputs and the tolerance, which verification shares so that it passes what the steps have passed.
  const ReferenceOptions& reference_options() const { return options_; }

  bool has_limit() const { return limits_[step_].has_value(); }
  // The largest error that the present step may leave. Nothing if there is no limit, or only the default one and the
  // model cannot be run.
  std::optional<double> Limit();
  // Against the graph as it was before the first lossy step. Unless it is `decisive`, oneDNN is not tried both ways.
  double ErrorOf(const Graph& graph, bool decisive);

  bool has_calibration_inputs() const { return !request_.calibration_inputs.empty(); }
  // Runs the graph on every batch of them, and hands over each of the float32 tensors that they reach, with its index.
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
