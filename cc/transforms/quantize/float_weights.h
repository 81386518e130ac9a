#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "cc/rewrite/rewriter.h"
#include "cc/tensor/weights.h"

namespace graph_transforms {

// A float32 constant whose values are all finite.
struct FloatWeights {
  Node* node;
  Tensor value;
  Channels channels;
  std::vector<Range> ranges;  // One for each channel.

  Range overall() const;
};

// Finds the constants of at least `minimum_size` elements that may be stored less precisely, and measures them in
// parallel, along the channels that `channels_of` chooses.
std::vector<FloatWeights> MeasureFloatWeights(Rewriter& rw, int64_t minimum_size,
                                              absl::FunctionRef<Channels(Node&, const Dims&)> channels_of);

}  // namespace graph_transforms
