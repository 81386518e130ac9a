// Transposes next to one another, and next to matrix products.
#include <algorithm>

#include "cc/rules/reshaping.h"
#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

using Order = std::vector<int64_t>;

Order WithLastTwoSwapped(Order order) {
  std::swap(order[order.size() - 2], order.back());
  return order;
}

bool IsIdentity(const Order& order) { return !order.empty() && std::is_sorted(order.begin(), order.end()); }
bool SwapsLastTwo(const Order& order) { return order.size() >= 2 && IsIdentity(WithLastTwoSwapped(order)); }

// Transpose(Transpose(x))  =>  Transpose(x), or x
void MergeTransposes(Node& node, Rewriter& rw) {
  Order order = PermutationOf(node);
  if (IsIdentity(order)) return rw.Replace(node, node.input(0));
  const Node* inner = m::Producer(node.input(0), /*root=*/false);
  const Order first = inner ? PermutationOf(*inner) : Order();
  if (order.empty() || first.size() != order.size()) return;
  for (int64_t& axis : order) axis = first[axis];
  rw.Replace(node, IsIdentity(order) ? inner->input(0) : Builder(rw, node).Transpose(inner->input(0), order));
}

// The flags conjugate complex numbers, which Transpose does not.
bool HasPlainFlags(const Node& matmul) { return IsFloat(matmul.attr("T").type()); }

Node& WithOperand(Builder& build, const Node& matmul, int slot, Output operand) {
  std::vector<Output> inputs = matmul.CopyInputs();
  inputs[slot] = operand;
  const std::string_view flag = TransposeFlag(matmul, slot);
  return build.Copy(matmul, inputs).SetBool(flag, !matmul.attr(flag).b());
}

// MatMul(Transpose(a), b)  =>  MatMul(a, b, transpose_a)
void TransposeByFlag(Node& node, Rewriter& rw) {
  for (int slot = 0; slot < 2 && HasPlainFlags(node); ++slot) {
    Node* transpose = nullptr;
    // Weights are better transposed once, by whoever loads the graph.
    if (!MatchOperand(node.input(slot), m::Once(m::As(&transpose, m::Op("Transpose")))) ||
        ConstBehind(transpose->input(0)))
      continue;
    const Order order = PermutationOf(*transpose);
    Builder build(rw, node);
    if (SwapsLastTwo(order)) return rw.Replace(node, WithOperand(build, node, slot, transpose->input(0)));
    // A first operand that is transposed anyway might as well come out the right way round.
    if (slot == 0 && order.size() > 2 && node.attr(TransposeFlag(node, slot)).b()) {
      return rw.Replace(
          node, WithOperand(build, node, slot, build.Transpose(transpose->input(0), WithLastTwoSwapped(order))));
    }
  }
}

// Transpose(MatMul(a, b))  =>  MatMul(b, a, transpose_a, transpose_b)
void SwapOperands(Node& node, Rewriter& rw) {
  Node* matmul = nullptr;
  Output a, b;
  if (!MatchOperand(node.input(0), m::Once(m::As(&matmul, m::Op(IsMatMul, m::Any(&a), m::Any(&b)))))) return;
  if (!SwapsLastTwo(PermutationOf(node)) || !HasPlainFlags(*matmul)) return;
  // Anything else may be weights, which stay on the right, where other rules and converters look for them.
  if (!b->IsAnyOf({"Transpose", "Softmax"}) && !IsMatMul(*b)) return;
  Node& swapped = Builder(rw, node).Copy(*matmul, {b, a});
  for (int slot : {0, 1})
    swapped.SetBool(TransposeFlag(*matmul, slot), !matmul->attr(TransposeFlag(*matmul, 1 - slot)).b());
  rw.Replace(node, swapped);
}

// MatMul(x, w, transpose_b)  =>  MatMul(x, Transpose(w)). With few rows, Eigen's kernel is several times faster so.
void StoreWeightsTransposed(Node& node, Rewriter& rw) {
  const std::optional<Tensor> weights = ConstantOf(node.input(1));
  if (!node.attr("transpose_b").b() || !weights || weights->rank() != 2 || !HasPlainFlags(node)) return;
  if (!IsPrivateConstant(node.input(1), node) || weights->bytes().size() > node.input(1)->stored_bytes()) return;
  Builder build(rw, node);
  rw.Replace(node, WithOperand(build, node, 1, build.Transpose(node.input(1), {1, 0})));
}

}  // namespace

Rules TransposeRules() {
  return {
      {"merge_transposes",
       {"Transpose"},
       "Merges a run of Transpose nodes, and removes one that changes nothing.",
       MergeTransposes},
      {"transpose_by_flag",
       {"MatMul", "BatchMatMul", "BatchMatMulV2"},
       "Moves a Transpose of an operand into the flag of a matrix product.",
       TransposeByFlag},
      {"swap_matmul_operands",
       {"Transpose"},
       "Swaps the operands of a matrix product whose result is transposed, as in attention.",
       SwapOperands},
      {"store_weights_transposed",
       {"MatMul"},
       "Stores weights so that MatMul need not transpose them.",
       StoreWeightsTransposed,
       Rule::kLast},
  };
}

}  // namespace graph_transforms
