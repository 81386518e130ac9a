// Families of ops that behave alike.
#pragma once

#include <string_view>
#include <vector>

#include "cc/graph/node.h"

namespace graph_transforms {

using OpNames = std::vector<std::string_view>;

// Each element of the result depends on that element of the one input.
const OpNames& UnaryOps();
// The same for two inputs, which are broadcast against each other.
const OpNames& BinaryOps();

bool IsUnary(const Node& node);
bool IsBinary(const Node& node);
inline bool IsAdd(const Node& node) { return node.IsAnyOf({"Add", "AddV2"}); }
inline bool IsCommutative(const Node& node) {
  return IsAdd(node) || node.IsAnyOf({"Mul", "Maximum", "Minimum", "SquaredDifference", "Equal", "NotEqual"});
}
// It gives the elements of its first input, in their order, in another shape.
inline bool IsReshaping(const Node& node) { return node.IsAnyOf({"Reshape", "ExpandDims", "Squeeze"}); }
// It reads the shape of its input, and none of the elements.
inline bool IsMeasuring(const Node& node) { return node.IsAnyOf({"Shape", "ShapeN", "Size", "Rank"}); }
inline bool IsUniformNoise(const Node& node) {
  return node.IsAnyOf({"RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2"});
}

}  // namespace graph_transforms
