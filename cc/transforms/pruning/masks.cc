#include "cc/transforms/pruning/masks.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/match.h"
#include "cc/freeze/freezing.h"
#include "cc/freeze/state.h"
#include "cc/freeze/updates.h"
#include "cc/passes/branches.h"
#include "cc/tensor/weights.h"
#include "cc/transforms/pruning/argument_uses.h"

namespace graph_transforms {
namespace {

// A constant as a reader inside v1 loops and branches sees it.
struct Operand {
  Node* constant;
  Tensor value;
};

std::optional<Operand> ConstantOperand(Output output) {
  Node* constant = ConstBehind(output, Behind::kControlFlow);
  const std::optional<Tensor> value = constant ? constant->value() : std::nullopt;
  return value ? std::optional(Operand{constant, *value}) : std::nullopt;
}

bool IsMask(const Tensor& tensor) {
  // Weights show at once that they are none.
  const int64_t few = std::min<int64_t>(tensor.size(), 16);
  const Tensor start(tensor.dtype(), {few}, tensor.bytes().Slice(0, few * ElementSize(tensor.dtype())));
  const auto is_binary = [](const Tensor& t) { return CountEqual(t, 0) + CountEqual(t, 1) == t.size(); };
  return is_binary(start) && is_binary(tensor);
}

// The operands, if they are weights and a mask, in either order.
std::optional<std::pair<Operand, Operand>> WeightsAndMask(Output first, Output second) {
  const std::optional<Operand> a = ConstantOperand(first), b = ConstantOperand(second);
  if (!a || !b || !IsFloat(a->value.dtype()) || a->value.dtype() != b->value.dtype()) return std::nullopt;
  if (a->value.dims() != b->value.dims() || a->value.rank() == 0) return std::nullopt;
  if (!IsMask(a->value) && !IsMask(b->value)) return std::nullopt;
  return std::pair(*a, *b);
}

std::optional<std::pair<Operand, Operand>> MaskedProduct(const Node& mul) {
  return mul.Is("Mul") && !mul.fed() ? WeightsAndMask(mul.input(0), mul.input(1)) : std::nullopt;
}

// A scalar that takes the same way into loops and branches as the operand does. Waiting for it puts a node there
// without keeping the operand's weights alive.
Output TokenBeside(Rewriter& rw, Output operand, std::string_view name) {
  const Tensor zero = Tensor::OfFloats(OutputType(operand).value_or(tensorflow::DT_FLOAT), {}, {0});
  if (operand->Is("Const")) return rw.AddConst(*operand, name, zero);
  std::vector<Output> inputs = operand->CopyInputs();
  Output& handed_on = inputs[operand->Is("IdentityN") ? operand.port : 0];
  handed_on = TokenBeside(rw, handed_on, name);
  Node& copy = rw.AddNode(*operand, name, operand->op(), inputs);
  copy.CopyAllAttrs(*operand);
  copy.RemoveAttr(kColocationAttr);
  copy.RemoveAttr(kOutputShapesAttr);
  rw.InheritControls(copy, *operand);
  return {copy, operand.port};
}

MaskedLayer Describe(std::string_view name, const Tensor& weights) {
  return {std::string(name), weights.size(), CountEqual(weights, 0)};
}

// Where the functions only multiply two inputs, they are given the product and ones, and need no change themselves.
void FoldMasksIntoArguments(Rewriter& rw, Node& node, std::vector<MaskedLayer>& layers) {
  const std::map<int, ArgumentUse> uses = ArgumentUses(rw.graph().library(), node);
  for (const auto& [slot, use] : uses) {
    if (use.other_uses || use.partner <= slot || uses.at(use.partner).other_uses) continue;
    const std::array<Output, 2> old = {node.input(slot), node.input(use.partner)};
    const auto operands = ConstantOf(old[0]) && ConstantOf(old[1]) ? WeightsAndMask(old[0], old[1]) : std::nullopt;
    if (!operands) continue;
    const Tensor &a = operands->first.value, &b = operands->second.value;
    if (CountEqual(a, 1) == a.size() || CountEqual(b, 1) == b.size()) continue;

    const std::string name = absl::StartsWith(use.product, node.name()) ? std::string(use.product)
                                                                        : absl::StrCat(node.name(), "/", use.product);
    Node& product = rw.AddConst(node, name, MultiplyElements(a, b));
    Node& dims = rw.AddConst(node, name + "/shape", Tensor::OfInts(tensorflow::DT_INT32, {a.rank()}, a.dims()));
    Node& ones = rw.AddNode(node, name + "/ones", "Fill",
                            {dims, rw.AddConst(node, name + "/one", Tensor::OfFloats(a.dtype(), {}, {1}))});
    for (const Output& input : old) rw.InheritConstantControls(product, input);
    node.SetInput(slot, product);
    node.SetInput(use.partner, ones.SetType("T", a.dtype()));
    layers.push_back(Describe(product.name(), *product.value()));
  }
}

}  // namespace

std::vector<MaskedLayer> FoldMasks(Rewriter& rw) {
  std::vector<MaskedLayer> layers;
  rw.Apply({"Mul"}, [&](Node& mul) {
    const auto operands = MaskedProduct(mul);
    if (!operands) return;
    const Tensor product = MultiplyElements(operands->first.value, operands->second.value);
    layers.push_back(Describe(mul.name(), product));

    const std::vector<Output> old = mul.CopyInputs();
    for (const Output& input : old) {
      if (ConstantOf(input)) {
        rw.InheritConstantControls(mul, input);
      } else {
        rw.WaitFor(mul, TokenBeside(rw, input, absl::StrCat(mul.name(), "/token")));
      }
    }
    rw.Become(mul, "Const", {}).SetValue(product);
    for (const Output& input : old) rw.RemoveIfUnused(*input);
  });
  rw.Apply({"While", "StatelessWhile", "If", "StatelessIf"},
           [&](Node& node) { FoldMasksIntoArguments(rw, node, layers); });
  return layers;
}

std::vector<MaskedLayer> ApplyWrittenBackMasks(Rewriter& rw) {
  std::vector<MaskedLayer> layers;
  NodeMap<bool> applied;
  rw.Apply({"Assign", "AssignVariableOp"}, [&](Node& update) {
    if (!FrozenVariableUpdatedBy(update)) return;
    const std::optional<Operand> variable = ConstantOperand(update.input(0));
    const auto operands = MaskedProduct(*OriginOf(update.input(1)));
    if (!variable || !operands) return;
    const auto& [a, b] = *operands;
    const Operand& mask = a.constant == variable->constant ? b : a;
    if ((a.constant == variable->constant) == (b.constant == variable->constant) || !IsMask(mask.value)) return;
    if (rw.conditions().IsConditional({update, kControlPort})) return;

    // The mask is idempotent, so every read after the first run sees this value.
    if (!std::exchange(applied[*variable->constant], true)) {
      const Tensor product = MultiplyElements(a.value, b.value);
      variable->constant->SetValue(product);
      layers.push_back(Describe(variable->constant->name(), product));
    }
    RemoveUpdate(rw, update);
  });
  rw.ForgetAnalyses();
  return layers;
}

}  // namespace graph_transforms
