#pragma once

#include <optional>
#include <string_view>

#include "cc/rewrite/shapes.h"

namespace graph_transforms {

// TensorFlow's fused and eight-bit convolutions can do less than Conv2D. Returns what this one needs that they lack.
std::optional<std::string_view> WhyNotPlainConvolution(const Node& conv, Shapes& shapes);

}  // namespace graph_transforms
