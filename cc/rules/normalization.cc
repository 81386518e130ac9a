// Layer, group and instance normalisation. All spellings become
//
//   d = x - Mean(x);  d * Rsqrt(Mean(Square(d)) + epsilon) * gamma + beta
//
// which broadcasts least, and leaves gamma and beta where they can be folded into the next layer.
#include <algorithm>

#include "cc/rules/rules.h"
#include "cc/tensor/weights.h"

namespace graph_transforms {
namespace {

// x * inv + (beta - mean * inv)  =>  (x - mean) * inv + beta
void CenterBeforeScaling(Node& node, Rewriter& rw) {
  Output x, inv, mean, beta;
  const auto is_inv = m::Both(m::OneOf(m::Op("Rsqrt"), m::Op("Mul", m::Op("Rsqrt"), m::Const())), m::Any(&inv));
  const auto is_mean = m::Both(m::Op("Mean", m::Same(&x)), m::Any(&mean));
  const auto scaled = m::Once(m::Op("Mul", m::Any(&x), is_inv));
  const auto with_beta = m::Op("Sub", m::Any(&beta), m::Once(m::Op("Mul", is_mean, m::Same(&inv))));
  const bool shifts = Match(node, m::Op(IsAdd, scaled, m::Once(with_beta)));
  if (!shifts && !Match(node, m::Op(IsAdd, scaled, m::Once(m::Op("Mul", m::Op("Neg", is_mean), m::Same(&inv))))))
    return;
  Builder build(rw, node);
  Node& normalized = build.Mul(build.Op("Sub", {x, mean}), inv);
  rw.Replace(node, shifts ? build.Add(normalized, beta) : normalized);
}

// d * (Rsqrt(v) * gamma)  =>  d * Rsqrt(v) * gamma
void ScaleLast(Node& node, Rewriter& rw) {
  Output d, root, gamma;
  const auto inv = m::Once(m::Op("Mul", m::Both(m::Op("Rsqrt"), m::Any(&root)), m::Const(&gamma)));
  if (!Match(node, m::Op("Mul", m::Both(m::Op("Sub"), m::Any(&d)), inv))) return;
  // Otherwise, as in instance normalisation, the product of the two is small and worth having.
  const PartialShape inner = Broadcast(rw.shapes().Symbolic(root), rw.shapes().Symbolic(gamma));
  if (!inner || inner != rw.shapes().Symbolic(node)) return;
  Builder build(rw, node);
  rw.Replace(node, build.Mul(build.Mul(d, root), gamma));
}

// SquaredDifference(x, mean)  =>  Square(x - mean), where the difference is needed anyway
void SquareTheDifference(Node& node, Rewriter& rw) {
  Output x, mean;
  if (!Match(node, m::Op("SquaredDifference", m::Any(&x), m::Both(m::Op("Mean"), m::Any(&mean))))) return;
  const auto subtracts = [&](const Use& use) {
    return use.reader->Is("Sub") && use.reader->input(0) == x && use.reader->input(1) == mean &&
           !use.reader->listed() && use.reader->controls().empty() && use.reader->device() == node.device();
  };
  const auto sub = std::find_if(mean->uses().begin(), mean->uses().end(), subtracts);
  if (sub == mean->uses().end() || !IsFloat(node.attr("T").type())) return;
  Node& difference = *sub->reader;
  rw.Replace(node, Builder(rw, node).Op("Square", {difference}));
}

bool IsFilledWith(Output tensor, int number) {
  const std::optional<Tensor> value = ConstantOf(tensor);
  return value ? CountEqual(*value, number) == value->size()
               : MatchOperand(tensor, m::Op("Fill", m::Any(), m::Scalar(number)));
}

// Keras 2 normalises the last axis with a batch norm in training mode, on a tensor with one channel for each row.
// Reshape(FusedBatchNorm(Reshape(x, [1, rows, depth, 1])), Shape(x))  =>  the form above
void ExpandFusedLayerNorm(Node& node, Rewriter& rw) {
  Node *norm = nullptr, *rows = nullptr;
  Output x;
  if (!Match(node, m::Op("Reshape",
                         m::Once(m::As(&norm, m::Op(IsFusedBatchNorm, m::As(&rows, m::Op("Reshape", m::Any(&x)))))))))
    return;
  if (!norm->attr("is_training").b() || norm->attr("data_format").s() != "NCHW" ||
      norm->attr("T").type() != tensorflow::DT_FLOAT || !IsFilledWith(norm->input(1), 1) ||
      !IsFilledWith(norm->input(2), 0)) {
    return;
  }
  const PartialShape shape = rw.shapes().Of(*rows);
  if (!shape || shape->size() != 4 || (*shape)[0] != 1 || (*shape)[2] <= 0 || (*shape)[3] != 1) return;
  const float epsilon = norm->attr("epsilon").f();
  const int64_t depth = (*shape)[2];
  const PartialShape own = rw.shapes().Of(x);
  Builder build(rw, node);
  if (!own || own->empty() || own->back() != depth) x = build.Reshape(x, {-1, depth});
  const auto mean = [&](Output of) -> Node& {
    return build.Op("Mean", {of, build.Ints({-1})}).SetBool("keep_dims", true);
  };
  Node& d = build.Op("Sub", {x, mean(x)});
  Node& root = build.Op("Rsqrt", {build.Add(mean(build.Op("Square", {d})), build.Scalar(x, epsilon))});
  rw.Replace(node, build.Op("Reshape", {build.Mul(d, root), node.input(1)}));
}

}  // namespace

Rule CenteringRule() {
  return {"center_before_scaling",
          {"Add", "AddV2"},
          "Subtracts the mean first in a normalisation, which saves a multiplication.",
          CenterBeforeScaling};
}

Rules NormalizationRules() {
  return {
      CenteringRule(),
      {"scale_normalization_last",
       {"Mul"},
       "Applies a layer norm's learned scale last, where it can be folded.",
       ScaleLast},
      {"reuse_centered_value",
       {"SquaredDifference"},
       "Takes a variance from the centred value that is computed anyway.",
       SquareTheDifference,
       Rule::kLate},
      {"expand_fused_layer_norm",
       {"Reshape"},
       "Replaces Keras 2's layer norm, a batch norm in training mode, by plain arithmetic.",
       ExpandFusedLayerNorm},
  };
}

}  // namespace graph_transforms
