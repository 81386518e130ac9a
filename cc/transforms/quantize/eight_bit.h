// The nodes that take a tensor into and out of eight bits.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "cc/rewrite/rewriter.h"
#include "cc/tensor/weights.h"

namespace graph_transforms {

// Codes, and the floats that the lowest and the highest code stand for.
using Quantized = std::array<Output, 3>;

inline Quantized OutputsOf(Node& node) { return {Output(node, 0), Output(node, 1), Output(node, 2)}; }

// The least that the upper end of a range may be. Kernels multiply the widths of two ranges, and divide by the result.
inline constexpr float kLeastMax = 1e-12;

// The inputs of a Dequantize that a quint8 MIN_FIRST QuantizeV2 would exactly undo.
std::optional<Quantized> QuantizedSourceOf(Output tensor);

// Quantizes over the range that the tensor has on each run. The new nodes stand before `reader`, named <scope>/...
Quantized QuantizeDynamically(Rewriter& rw, Node& reader, Output tensor, std::string_view scope);

// The same over a fixed range, for a tensor that is outside loops and branches.
Quantized QuantizeOver(Rewriter& rw, Node& reader, Output tensor, Range range, std::string_view scope);

// For a kernel that refuses empty tensors: pads its codes if they are empty, and returns its result cut back to size.
// On other runs the added nodes pass tensors on without copying them. They stand before `reader`.
Output GuardAgainstEmpty(Rewriter& rw, Node& reader, Node& kernel, int rank);

// From qint32 to quint8 over the given range.
Node& AddRequantize(Rewriter& rw, Node& like, std::string_view name, const Quantized& wide, Output min, Output max);

// The node keeps its name, and now gives the floats that the qint32 result of a layer stands for, times `scales`.
void BecomeScaledResult(Rewriter& rw, Node& node, const Quantized& wide, const std::vector<double>& scales);

// The node keeps its name, and now gives the floats that these quint8 codes stand for.
void BecomeDequantize(Rewriter& rw, Node& node, const Quantized& codes);

inline constexpr std::string_view kFakeQuant = "FakeQuantWithMinMaxVars";

// Replaces each eight-bit FakeQuantWithMinMaxVars that has a constant range by real quantization, in two phases:
// the first moves it up past ops that commute with it, and the second, on its own node, converts it.
void HoistFakeQuant(Rewriter& rw, Node& fake_quant);
void ConvertFakeQuant(Rewriter& rw, Node& fake_quant);

}  // namespace graph_transforms
