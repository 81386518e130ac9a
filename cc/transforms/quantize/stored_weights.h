// The nodes that stand for weights that are stored in fewer bits.
#pragma once

#include <optional>

#include "cc/transforms/quantize/eight_bit.h"
#include "cc/transforms/quantize/float_weights.h"

namespace graph_transforms {

// Weights in fewer bits. Their value is Dequantize(codes, range) * scales or, for 16-bit floats, Cast(codes).
struct Encoding {
  Tensor codes;
  std::optional<Range> range = {};
  // One for each channel, shaped to broadcast. Dequantize has a range for each channel only since TensorFlow 2.1.
  std::optional<Tensor> scales = {};

  int64_t bytes() const { return codes.byte_size() + (scales ? scales->byte_size() : 0); }
};

Encoding EncodeWithOneRange(const FloatWeights& weights);
// For weights that have a layout.
Encoding EncodeWithChannelScales(const FloatWeights& weights);
// Nothing if the largest value is too large or too small for the type.
std::optional<Encoding> EncodeAsShortFloats(const FloatWeights& weights, DataType dtype);

// Replaces the constant by nodes that decode it. Those that look up rows get nodes that decode only these rows.
void StoreEncoded(Rewriter& rw, Node& constant, const Encoding& encoding);

// Whether the node is the Mul that applies the channel scales of stored weights.
bool AppliesChannelScales(const Node& node);
// Whether the tensor is a constant, be it plain or stored in eight bits.
bool IsWeights(Output tensor);

struct ScaledCodes {
  Quantized codes;
  std::vector<double> scales;
};

// A layer's weights, if they are stored with a scale for each of its output channels.
std::optional<ScaledCodes> ScaledWeightsOf(const Node& layer);
// Whether they are, or are float weights that one range would not do for.
bool NeedsChannelScales(const Node& layer);

}  // namespace graph_transforms
