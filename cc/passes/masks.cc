#include "cc/passes/masks.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "cc/graph/weights.h"
#include "cc/passes/freezing.h"
#include "cc/passes/state.h"

namespace graph_transforms {
namespace {

// A constant as a reader inside v1 loops and branches sees it.
struct Operand {
  Node* constant;
  Tensor value;
};

std::optional<Operand> ConstantOperand(Output output) {
  constexpr int kMostHops = 64;
  for (int hop = 0; hop < kMostHops && !output->fed(); ++hop) {
    if (const std::optional<Tensor> value = output->value()) return Operand{output.node, *value};
    const bool enters_loop = output->Is("Enter") && output->attr("is_constant").b();
    if (!enters_loop && !output->IsAnyOf({"Identity", "Switch"})) break;
    output = output->input(0);
  }
  return std::nullopt;
}

bool IsMask(const Tensor& tensor) {
  // Weights show at once that they are none.
  const int64_t few = std::min<int64_t>(tensor.size(), 16);
  const Tensor start(tensor.dtype(), {few}, tensor.bytes().Slice(0, few * ElementSize(tensor.dtype())));
  const auto is_binary = [](const Tensor& t) { return CountEqual(t, 0) + CountEqual(t, 1) == t.size(); };
  return is_binary(start) && is_binary(tensor);
}

// The operands of weights * mask, in either order.
std::optional<std::pair<Operand, Operand>> MaskedProduct(const Node& mul) {
  if (!mul.Is("Mul") || mul.fed()) return std::nullopt;
  const std::optional<Operand> a = ConstantOperand(mul.input(0)), b = ConstantOperand(mul.input(1));
  if (!a || !b || !IsFloat(a->value.dtype()) || a->value.dtype() != b->value.dtype()) return std::nullopt;
  if (a->value.dims() != b->value.dims() || a->value.rank() == 0) return std::nullopt;
  if (!IsMask(a->value) && !IsMask(b->value)) return std::nullopt;
  return std::pair(*a, *b);
}

// A scalar that takes the same way into loops and branches as the operand does. Waiting for it puts a node there
// without keeping the operand's weights alive.
Output TokenBeside(Rewriter& rw, Output operand, std::string_view name) {
  const Tensor zero = Tensor::OfFloats(OutputType(operand).value_or(tensorflow::DT_FLOAT), {}, {0});
  if (operand->Is("Const")) return rw.AddConst(*operand, name, zero);
  std::vector<Output> inputs = operand->CopyInputs();
  inputs[0] = TokenBeside(rw, inputs[0], name);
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

bool FeedsFakeQuantRange(const Node& update) {
  return std::any_of(update.uses().begin(), update.uses().end(), [](const Use& use) {
    return !use.is_control() && use.slot > 0 && absl::StartsWith(use.reader->op(), "FakeQuantWithMinMaxVars");
  });
}

bool ComesFromBatchStatistics(Output output, int hops_left = 8) {
  if (IsFusedBatchNorm(*output)) return output.port > 0;
  if (output->IsAnyOf({"Mean", "Min", "Max"})) return true;
  const bool passes =
      output->IsAnyOf({"Mul", "Sub", "Squeeze", "Identity", "Switch", "Merge", "Cast", "Minimum", "Maximum"});
  return passes && hops_left > 0 && output->input_count() <= 2 &&
         std::any_of(output->inputs().begin(), output->inputs().end(),
                     [&](const Edge& edge) { return ComesFromBatchStatistics(edge, hops_left - 1); });
}

void RemoveUpdate(Rewriter& rw, Node& update) {
  const std::vector<Output> inputs = update.CopyInputs();
  rw.KeepInsideWith(update, update);
  if (IsReference(update)) {
    const DataType dtype = update.attr("T").type();
    rw.Become(update, "Identity", {inputs[0]}).SetType("T", dtype);
  } else {
    rw.Become(update, "NoOp", {});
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
  return layers;
}

std::vector<MaskedLayer> ApplyWrittenBackMasks(Rewriter& rw) {
  std::vector<MaskedLayer> layers;
  NodeMap<bool> applied;
  rw.Apply({"Assign", "AssignVariableOp"}, [&](Node& update) {
    if (!FrozenVariableUpdatedBy(update)) return;
    const std::optional<Operand> variable = ConstantOperand(update.input(0));
    const auto operands = MaskedProduct(*SkipIdentities(update.input(1)));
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

void StopTrackingStatistics(Rewriter& rw) {
  rw.Apply({"Assign", "AssignSub", "AssignVariableOp", "AssignSubVariableOp"}, [&](Node& update) {
    if (!FrozenVariableUpdatedBy(update)) return;
    const bool moves_average = absl::StartsWith(update.op(), "AssignSub") && ComesFromBatchStatistics(update.input(1));
    const bool of_fused_op = IsFusedBatchNorm(*update.input(1)) && update.input(1).port > 0;
    if (FeedsFakeQuantRange(update) || moves_average || of_fused_op) RemoveUpdate(rw, update);
  });
  rw.ForgetAnalyses();
}

}  // namespace graph_transforms
