// Which float ops TensorFlow has eight-bit kernels for, and what those kernels cannot do.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "cc/rewrite/shapes.h"

namespace graph_transforms {

struct EightBitOp {
  std::string_view float_op;
  std::string_view op;
  std::vector<std::string_view> copied_attrs;
  std::vector<std::string_view> quint8_attrs;
  // If set, the result has 32 bits, and this attribute says so.
  std::string_view qint32_attr = {};
  // The producer number of the first TensorFlow that is sure to have it.
  int since = 0;
};

// Null unless the node is a float32 op with an eight-bit counterpart.
const EightBitOp* EightBitOpFor(const Node& node);

// Whether this input holds values, and not an axis, shape or size.
bool IsQuantizedInput(const Node& node, int slot);

// Why the eight-bit kernel would fail on this node or compute something else.
std::optional<std::string_view> WhyNotEightBit(const Node& node, Shapes& shapes);

// Some kernels refuse an empty tensor. If this node's is one, and may get one, returns the rank of its result.
std::optional<int> RankIfEmptyInputFails(const Node& node, Shapes& shapes);

// The axis of a Concat or ConcatV2, counted from the front.
std::optional<int64_t> ConcatAxis(const Node& concat, Shapes& shapes);

}  // namespace graph_transforms
