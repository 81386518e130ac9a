// Activations, in the forms that kernels and converters recognise.
#include <algorithm>
#include <cmath>

#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

// x / 2 * Erfc(-x / √2)  =>  x / 2 * (Erf(x / √2) + 1), which ONNX has, and which oneDNN and TensorFlow Lite fuse
void SpellGeluWithErf(Node& node, Rewriter& rw) {
  Output half, x;
  std::optional<Tensor> factor;
  const auto is_half = m::OneOf(m::Op("Mul", m::Any(&x), m::Scalar(0.5)), m::Op("RealDiv", m::Any(&x), m::Scalar(2)));
  Node* erfc;
  if (!Match(node, m::Op("Mul", m::Both(is_half, m::Any(&half)), m::Once(m::As(&erfc, m::Op("Erfc")))))) return;
  // In the narrow types the sign is still on x.
  const bool negates_x = MatchOperand(erfc->input(0), m::Op("Mul", m::Op("Neg", m::Same(&x)), m::Const(&factor)));
  if (!negates_x && !MatchOperand(erfc->input(0), m::Op("Mul", m::Same(&x), m::Const(&factor)))) return;
  const std::vector<double> number = factor->Floats();
  if (factor->rank() != 0 || number.empty() || std::abs(number[0] - (negates_x ? M_SQRT1_2 : -M_SQRT1_2)) > 0.005)
    return;
  Builder build(rw, node);
  Node& erf = build.Op("Erf", {build.Mul(x, build.Scalar(x, std::abs(number[0])))});
  rw.Replace(node, build.Mul(half, build.Add(erf, build.Scalar(x, 1))));
}

// Relu(x) + -alpha * Relu(-x), as Keras writes PReLU. Gives the constant -alpha.
bool MatchPrelu(Node& node, Output* x, Output* minus_alpha) {
  const auto negative = m::Op("Mul", m::Const(minus_alpha), m::Once(m::Op("Relu", m::Op("Neg", m::Same(x)))));
  return Match(node, m::Op(IsAdd, m::Op("Relu", m::Any(x)), m::Once(negative)));
}

// PReLU  =>  Maximum(x, alpha * x), where no alpha is above 1
void SpellPreluWithMaximum(Node& node, Rewriter& rw) {
  Output x, minus_alpha;
  if (!MatchPrelu(node, &x, &minus_alpha) || !minus_alpha->SoleDataUse()) return;
  const std::vector<double> values = ConstantOf(minus_alpha).value_or(Tensor::Scalar(NAN)).Floats();
  // Above 1 the other operand wins, and at 0 or below an infinite x would give another result.
  const auto fits = [](double value) { return value < 0 && value >= -1; };
  if (values.empty() || !std::all_of(values.begin(), values.end(), fits))
    return rw.Decline(node, "a slope of this PReLU is not between 0 and 1");
  Builder build(rw, node);
  rw.Replace(node, build.Op("Maximum", {x, build.Mul(x, build.Op("Neg", {minus_alpha}))}));
}

// Maximum(x, alpha * x)  =>  LeakyRelu(x)
void FuseLeakyRelu(Node& node, Rewriter& rw) {
  Output x;
  std::optional<Tensor> alpha;
  if (!Match(node, m::Op("Maximum", m::Any(&x), m::Once(m::Op("Mul", m::Same(&x), m::Const(&alpha)))))) return;
  if (alpha->rank() != 0 || alpha->dtype() != tensorflow::DT_FLOAT || !MayWrite(rw.graph(), Since::kLeakyRelu)) return;
  const double slope = alpha->Floats()[0];
  if (slope > 0 && slope < 1) rw.Replace(node, Builder(rw, node).Op("LeakyRelu", {x}).SetFloat("alpha", slope));
}

// Maximum(x, alpha * x)  =>  Select(x > 0, alpha * x, x), for alpha above 1
void SelectSteepSide(Node& node, Rewriter& rw) {
  Output x, scaled, alpha;
  const auto product = m::Both(m::Op("Mul", m::Same(&x), m::Const(&alpha)), m::Any(&scaled));
  if (!Match(node, m::Op("Maximum", m::Any(&x), product))) return;
  const std::optional<double> slope = ConstantFloat(alpha);
  if (!slope || !(*slope > 1) || !std::isfinite(*slope) || ConstantOf(alpha)->rank() != 0) return;
  Builder build(rw, node);
  rw.Replace(node, build.Op("Select", {build.Op("Greater", {x, build.Scalar(x, 0)}), scaled, x}));
}

// Softmax(x + c)  =>  Softmax(x)
void RemoveShiftBeforeSoftmax(Node& node, Rewriter& rw) {
  Output x;
  std::optional<Tensor> shift;
  if (!MatchOperand(node.input(0), m::Op(IsAdd, m::Any(&x), m::Const(&shift)))) return;
  // A large shift would round x.
  if (shift->rank() != 0 || !IsFloat(shift->dtype()) || !(std::abs(shift->Floats()[0]) <= 1)) return;
  rw.Replace(node, Builder(rw, node).Copy(node, {x}));
}

}  // namespace

Rules ActivationRules() {
  return {
      {"gelu_with_erf",
       {"Mul"},
       "Writes exact GELU with Erf in place of Erfc, which is slower and which ONNX lacks.",
       SpellGeluWithErf},
      {"prelu_with_maximum",
       {"Add", "AddV2"},
       "Writes PReLU as two ops in place of five.",
       SpellPreluWithMaximum,
       Rule::kEarly,
       Rule::kTensorFlow},
      {"fuse_leaky_relu", {"Maximum"}, "Replaces `Maximum(x, alpha * x)` by LeakyRelu.", FuseLeakyRelu},
      {"select_steep_side",
       {"Maximum"},
       "Writes that with Select where alpha is above 1, as with oneDNN TensorFlow would take it for a LeakyRelu.",
       SelectSteepSide},
      {"remove_shift_before_softmax",
       {"Softmax", "LogSoftmax"},
       "Removes the addition of a small scalar before a softmax.",
       RemoveShiftBeforeSoftmax},
  };
}

}  // namespace graph_transforms
