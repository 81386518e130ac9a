// The float32 constants of a graph, with what is needed to store them in fewer bits.
#pragma once

#include <optional>
#include <vector>

#include "cc/rewrite/layers.h"
#include "cc/rewrite/rewriter.h"
#include "cc/tensor/weights.h"

namespace graph_transforms {

// A float32 constant whose values are all finite.
struct FloatWeights {
  Node* node;
  Tensor value;
  // Set if all that read it use it in the same way: as the weights of a layer, or as a table of rows to look up.
  std::optional<WeightLayout> layout;
  Channels channels;          // By the layout, or else just one.
  std::vector<Range> ranges;  // One for each channel.

  Range overall() const;
  Range RangeAt(int64_t element) const { return ranges[element / channels.stride % channels.count]; }
};

// Whether the op multiplies by a tensor of weights, if it has one, at kWeightsSlot.
bool IsLayer(const Node& node);
// Whether the op picks rows of its first input.
bool LooksUpRows(const Node& node);

// Nothing unless the node is a float32 Const with elements, over a range that a float can hold.
std::optional<FloatWeights> MeasureWeights(Node& constant);

// Finds and measures the constants of at least `minimum_size` elements that may be stored less precisely.
std::vector<FloatWeights> FindFloatWeights(Rewriter& rw, int64_t minimum_size);

// Widened so that zero is in it, and so that it is never empty.
Range WithZero(Range range);

// Whether one range for the whole tensor would leave some channel fewer than 32 levels.
bool SomeChannelIsCoarse(const FloatWeights& weights);

// How many times larger than an ordinary value the largest of its channel is.
double Coarseness(const FloatWeights& weights);

// Whether a few huge values, such as a mask's, leave the others next to none of 256 levels, even channel by channel.
bool LosesSmallValues(const FloatWeights& weights, bool zero_is_exact = true);
inline constexpr std::string_view kLosesSmallValues = "its largest values would leave the others too few levels";

}  // namespace graph_transforms
