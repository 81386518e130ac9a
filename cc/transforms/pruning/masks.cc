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

// Also a variable that is stored in parts, or in another type, whose `constant` is the node that puts it together.
std::optional<Operand> AssembledOperand(Rewriter& rw, Output output) {
  Node& node = *OriginOf(output, Behind::kControlFlow);
  if (node.fed() || !node.IsAnyOf({"Concat", "ConcatV2", "Cast"})) return ConstantOperand(output);
  std::vector<Tensor> parts;
  for (const Output& input : node.inputs()) {
    const std::optional<Operand> part = ConstantOperand(input);
    if (!part) return std::nullopt;
    parts.push_back(part->value);
  }
  const auto whole = rw.shapes().evaluator().Run(node, parts, std::numeric_limits<int32_t>::max());
  return whole.ok() ? std::optional(Operand{&node, whole->front()}) : std::nullopt;
}

bool IsMask(const Tensor& tensor) {
  // A few elements are tested first, on which ordinary weights fail at once.
  const int64_t few = std::min<int64_t>(tensor.size(), 16);
  const Tensor start(tensor.dtype(), {few}, tensor.bytes().Slice(0, few * ElementSize(tensor.dtype())));
  const auto is_binary = [](const Tensor& t) { return CountEqual(t, 0) + CountEqual(t, 1) == t.size(); };
  return is_binary(start) && is_binary(tensor);
}

bool AreWeightsAndMask(const Tensor& a, const Tensor& b) {
  return IsFloat(a.dtype()) && a.dtype() == b.dtype() && a.dims() == b.dims() && a.rank() > 0 &&
         (IsMask(a) || IsMask(b));
}

// The operands, if they are weights and a mask, in either order.
std::optional<std::pair<Operand, Operand>> WeightsAndMask(Rewriter& rw, Output first, Output second) {
  const std::optional<Operand> a = AssembledOperand(rw, first), b = a ? AssembledOperand(rw, second) : std::nullopt;
  return b && AreWeightsAndMask(a->value, b->value) ? std::optional(std::pair(*a, *b)) : std::nullopt;
}

std::optional<std::pair<Operand, Operand>> MaskedProduct(Rewriter& rw, const Node& mul) {
  return mul.Is("Mul") && !mul.fed() ? WeightsAndMask(rw, mul.input(0), mul.input(1)) : std::nullopt;
}

// A scalar that takes the same way into loops and branches as the operand does. Waiting for it puts a node there
// without keeping the operand's weights alive.
Output TokenBeside(Rewriter& rw, Output operand, std::string_view name) {
  std::vector<Output> way = {operand};
  const auto slot_of = [](Output step) { return step->Is("IdentityN") ? step.port : 0; };
  while (!way.back()->Is("Const")) way.push_back(way.back()->input(slot_of(way.back())));
  Output token =
      rw.AddConst(*way.back(), name, Tensor::OfFloats(OutputType(operand).value_or(tensorflow::DT_FLOAT), {}, {0}));
  for (auto step = way.rbegin() + 1; step != way.rend(); ++step) {
    Node& node = **step;
    Node& copy = rw.AddNode(node, name, node.op(), node.CopyInputs());
    copy.SetInput(slot_of(*step), token);
    copy.CopyAllAttrs(node);
    copy.RemoveAttr(kColocationAttr);
    copy.RemoveAttr(kOutputShapesAttr);
    rw.InheritControls(copy, node);
    token = {copy, step->port};
  }
  return token;
}

// Makes a Const of a node that only computes `value` from constants, and lets go of those.
void FoldInto(Rewriter& rw, Node& node, const Tensor& value) {
  if (node.Is("Const")) return;
  const std::vector<Output> old = node.CopyInputs();
  for (const Output& input : old) {
    if (ConstantOf(input)) {
      rw.InheritConstantControls(node, input);
    } else {
      rw.WaitFor(node, TokenBeside(rw, input, absl::StrCat(node.name(), "/token")));
    }
  }
  rw.Become(node, "Const", {}).SetValue(value);
  for (const Output& input : old) rw.RemoveIfUnused(*input);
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
    const auto is_outside_loops = [](Output input) { return OriginOf(input) == OriginOf(input, Behind::kControlFlow); };
    const auto operands =
        is_outside_loops(old[0]) && is_outside_loops(old[1]) ? WeightsAndMask(rw, old[0], old[1]) : std::nullopt;
    if (!operands) continue;
    const Tensor &a = operands->first.value, &b = operands->second.value;
    if (CountEqual(a, 1) == a.size() || CountEqual(b, 1) == b.size()) continue;
    for (const Operand& operand : {operands->first, operands->second}) FoldInto(rw, *operand.constant, operand.value);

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
    const auto operands = MaskedProduct(rw, mul);
    if (!operands) return;
    const auto& [a, b] = *operands;
    const Tensor product = MultiplyElements(a.value, b.value);
    layers.push_back(Describe(mul.name(), product));
    for (const Operand& operand : {a, b}) FoldInto(rw, *operand.constant, operand.value);
    FoldInto(rw, mul, product);
  });
  // Of several masks in a row, only the last product is left.
  const auto is_gone = [&](const MaskedLayer& layer) { return !rw.graph().Find(layer.name); };
  layers.erase(std::remove_if(layers.begin(), layers.end(), is_gone), layers.end());
  rw.Apply({"While", "StatelessWhile", "If", "StatelessIf"},
           [&](Node& node) { FoldMasksIntoArguments(rw, node, layers); });
  return layers;
}

std::vector<MaskedLayer> ApplyWrittenBackMasks(Rewriter& rw) {
  std::vector<MaskedLayer> layers;
  NodeMap<bool> applied;
  rw.Apply({"Assign", "AssignVariableOp"}, [&](Node& update) {
    if (!UpdatesFrozenVariable(update)) return;
    const std::optional<Operand> variable = ConstantOperand(update.input(0));
    const auto operands = MaskedProduct(rw, *OriginOf(update.input(1)));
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
