#include "cc/rewrite/op_kinds.h"

#include "absl/container/flat_hash_set.h"

namespace graph_transforms {

const OpNames& UnaryOps() {
  static const OpNames ops = {"Abs",        "Cast",  "Ceil",      "Cos",      "Elu",   "Erf",        "Erfc",
                              "Exp",        "Floor", "LeakyRelu", "Log",      "Log1p", "LogicalNot", "Neg",
                              "Reciprocal", "Relu",  "Relu6",     "Round",    "Rsqrt", "Selu",       "Sigmoid",
                              "Sign",       "Sin",   "Softplus",  "Softsign", "Sqrt",  "Square",     "Tanh"};
  return ops;
}

const OpNames& BinaryOps() {
  static const OpNames ops = {"Add",     "AddV2",        "Div",  "DivNoNan",  "FloorDiv",   "FloorMod",
                              "Greater", "GreaterEqual", "Less", "LessEqual", "LogicalAnd", "LogicalOr",
                              "Maximum", "Minimum",      "Mul",  "Pow",       "RealDiv",    "SquaredDifference",
                              "Sub"};
  return ops;
}

bool IsUnary(const Node& node) {
  static const absl::flat_hash_set<std::string_view> ops(UnaryOps().begin(), UnaryOps().end());
  return node.input_count() == 1 && ops.contains(node.op());
}

bool IsBinary(const Node& node) {
  static const absl::flat_hash_set<std::string_view> ops(BinaryOps().begin(), BinaryOps().end());
  return node.input_count() == 2 && ops.contains(node.op());
}

}  // namespace graph_transforms
