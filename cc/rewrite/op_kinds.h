// Tests for families of ops that rules treat alike, such as elementwise ops and reductions.
#pragma once

#include <string_view>
#include <vector>

#include "absl/strings/match.h"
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
inline bool IsReduction(const Node& node) { return node.IsAnyOf({"Mean", "Sum", "Max", "Min", "Prod"}); }
inline bool IsBatchMatMul(const Node& node) { return node.IsAnyOf({"BatchMatMul", "BatchMatMulV2"}); }
inline bool IsMatMul(const Node& node) { return node.Is("MatMul") || IsBatchMatMul(node); }
// The attribute that says whether operand 0 or 1 of a matrix product is transposed.
inline std::string_view TransposeFlag(const Node& matmul, int slot) {
  if (matmul.Is("MatMul")) return slot == 0 ? "transpose_a" : "transpose_b";
  return slot == 0 ? "adj_x" : "adj_y";
}
inline bool IsFakeQuant(const Node& node) {
  return absl::StartsWith(node.op(), "FakeQuant") || absl::StartsWith(node.op(), "QuantizeAndDequantize");
}
inline bool IsUniformNoise(const Node& node) {
  return node.IsAnyOf({"RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2"});
}

}  // namespace graph_transforms
