// Eight-bit ranges for the tensors of a graph, from the values that they take on the user's inputs.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "cc/pipeline/registry.h"
#include "cc/tensor/weights.h"

namespace graph_transforms {

struct Calibrated {
  // Zero is on one of its 256 levels.
  Range range;
  // The error that it causes, relative to a value of ordinary size. Infinite if the tensor held an infinity or a NaN.
  double error;
};

class Calibration {
 public:
  // Runs the graph on all calibration inputs, and watches these float32 tensors.
  Calibration(TransformFuncContext& context, Rewriter& rw, const std::vector<Output>& tensors);

  // Also for the same tensor in a copy of the graph. Nothing if it could not be watched: it is inside a loop or
  // branch, or the inputs are for another signature.
  std::optional<Calibrated> Of(Output tensor) const;

 private:
  std::map<std::pair<int, int>, Calibrated> by_id_and_port_;
};

// Kernels and converters round the ends of a range in different ways, which agree if zero is on one of its levels.
Range WithZeroOnLevel(Range range);

inline constexpr std::string_view kNotFiniteOnCalibration = "it meets an infinity or a NaN on the calibration inputs";

}  // namespace graph_transforms
