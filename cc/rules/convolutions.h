// What can be told about a convolution.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// TensorFlow's fused and eight-bit convolutions can do less than Conv2D. Returns what this one needs that they lack.
std::optional<std::string_view> WhyNotPlainConvolution(const Node& conv, Shapes& shapes);

// How many groups a Conv2D has, if the depth of its input is known.
std::optional<int64_t> GroupsOf(const Node& conv, Rewriter& rw);

// What is added before and after the height, and before and after the width, of an NHWC input.
using Padding = std::array<int64_t, 4>;

// A Conv2D or DepthwiseConv2dNative in NHWC. Each array has the height and the width.
struct Convolution {
  // Nothing for another node, or if its filter's size is unknown.
  static std::optional<Convolution> At(const Node& node, Shapes& shapes);

  // Nothing if it depends on an unknown size.
  std::optional<Padding> SamePadding() const;
  std::optional<Padding> CurrentPadding() const;
  // "VALID", "SAME" or "EXPLICIT", whichever is the first to give this padding and is safe to write.
  std::optional<std::string_view> ModeFor(const Padding& padding) const;

  const Node* node;
  std::array<int64_t, 2> input, kernel, strides, dilations;  // The input's sizes are negative if unknown.
};

void SetPadding(Node& conv, std::string_view mode, const Padding& padding);

}  // namespace graph_transforms
