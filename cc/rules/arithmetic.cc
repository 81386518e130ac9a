// Elementwise arithmetic with constants.
#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "cc/rewrite/call_site.h"
#include "cc/rules/channel_chain.h"
#include "cc/rules/rules.h"
#include "cc/tensor/weights.h"

namespace graph_transforms {
namespace {

bool IsUniform(const Tensor& value, int number) { return CountEqual(value, number) == value.size(); }

// Adding 0 turns -0 into 0, so it is idle only where there is no -0.
bool IsNeverMinusZero(Output x) { return !IsFloat(OutputType(x).value_or(tensorflow::DT_FLOAT)) || IsUniformNoise(*x); }

// OpenCV knows Keras's transposed convolution by the arithmetic that gives its shape, even where that adds 0.
bool SizesTransposedConvolution(const Node& node) {
  const std::optional<Use> use = node.SoleDataUse();
  const std::optional<Use> next = use && use->reader->Is("Pack") ? use->reader->SoleDataUse() : std::nullopt;
  return next && next->reader->Is("Conv2DBackpropInput");
}

// x * 1, x / 1, x - 0, x + 0  =>  x
void RemoveIdleArithmetic(Node& node, Rewriter& rw) {
  constexpr int64_t kLargestOperand = 4096;
  Output x;
  std::optional<Tensor> value;
  if (!Match(node, m::Op(IsBinary, m::Any(&x), m::Const(&value))) || value->size() > kLargestOperand) return;
  const bool idle = node.IsAnyOf({"Mul", "RealDiv"}) ? IsUniform(*value, 1)
                    : node.Is("Sub")                 ? HasOnlyZeroBits(*value)
                                                     : IsUniform(*value, 0) && IsNeverMinusZero(x);
  if (!idle || SizesTransposedConvolution(node)) return;
  const PartialShape shape = value->rank() > 0 ? rw.shapes().Symbolic(x) : Dims();
  if (shape && Broadcast(shape, value->dims()) == shape) rw.Replace(node, x);
}

// A change in the last bit of its input may change its result by a whole step, or make it NaN.
bool AmplifiesLastBit(Node& node) {
  if (node.Is("Cast")) return !IsFloat(node.attr("DstT").type());
  return node.IsAnyOf({"Floor",
                       "Ceil",
                       "Round",
                       "Rint",
                       "Sign",
                       "FloorDiv",
                       "FloorMod",
                       "Mod",
                       "TruncateDiv",
                       "TruncateMod",
                       "HistogramFixedWidth",
                       "DivNoNan",
                       "Pow",
                       "Rsqrt",
                       "Equal",
                       "NotEqual",
                       "Less",
                       "LessEqual",
                       "Greater",
                       "GreaterEqual",
                       "Bucketize",
                       "LowerBound",
                       "UpperBound",
                       "Range",
                       "Sqrt",
                       "Log",
                       "Acos",
                       "Asin",
                       "Acosh"}) ||
         node.Is("_Retval") || CallSite::Of(node);  // Whatever follows is out of sight.
}

// No graph can rely on the last bit of its result.
bool RoundsAnyway(const Node& node) {
  return IsMatMul(node) || IsFusedBatchNorm(node) || absl::StrContains(node.op(), "Conv") ||
         node.IsAnyOf({"Sigmoid", "Tanh", "Softmax", "LogSoftmax", "Softplus", "Exp", "Erf", "Erfc", "Mean"});
}

// Whether a change in the last bit of the node's result may become more. True if that would take a long search.
bool LastBitMayMatter(const Node& node) {
  constexpr size_t kMostSearched = 1024;
  absl::flat_hash_set<const Node*> seen;
  for (std::vector<const Node*> pending = {&node}; !pending.empty();) {
    const Node& source = *pending.back();
    pending.pop_back();
    for (const Use& use : source.uses()) {
      Node& reader = *use.reader;
      if (use.is_control() || IsMeasuring(reader) || !seen.insert(&reader).second) continue;
      if (AmplifiesLastBit(reader) || seen.size() > kMostSearched) return true;
      if (!RoundsAnyway(reader)) pending.push_back(&reader);
    }
  }
  return false;
}

// A float32 or float64 constant of such a size that regrouping arithmetic with it only changes the rounding.
auto ModerateConstant(Output* constant, double least) {
  return [=](Output found, bool) {
    constexpr int64_t kLargestOperand = 1 << 16;
    const std::optional<Tensor> value = ConstantOf(*constant = found);
    if (!value || ElementSize(value->dtype()) < 4 || !IsFloat(value->dtype()) || value->size() > kLargestOperand)
      return false;
    const std::vector<double> numbers = value->Floats();
    return std::all_of(numbers.begin(), numbers.end(),
                       [&](double x) { return std::abs(x) >= least && std::abs(x) <= kLargestModerate; });
  };
}
auto ModerateFactor(Output* constant) { return ModerateConstant(constant, 1e-4); }
auto ModerateTerm(Output* constant) { return ModerateConstant(constant, 0); }

// Whether one constant can stand for both without being larger than either.
bool MergeWithoutGrowing(Output a, Output b) {
  const Tensor x = *ConstantOf(a), y = *ConstantOf(b);
  return ElementCount(*Broadcast(x.dims(), y.dims())) == std::max(x.size(), y.size());
}

// Others may keep the old constant, so only a small one is worth a changed copy.
bool IsCheapToReplace(Output constant) {
  constexpr size_t kSmallBytes = 1 << 10;
  return constant->SoleDataUse() || ConstantOf(constant)->byte_size() <= kSmallBytes;
}

bool MayRegroup(Node& node, Rewriter& rw) {
  if (!LastBitMayMatter(node)) return true;
  rw.Decline(node, "its result may be rounded, compared or magnified, so its last bit matters");
  return false;
}

// x / c  =>  x * (1 / c)
void MultiplyByReciprocal(Node& node, Rewriter& rw) {
  Output x, c;
  if (!Match(node, m::Op("RealDiv", m::Any(&x), ModerateFactor(&c))) || !IsCheapToReplace(c) || !MayRegroup(node, rw))
    return;
  Builder build(rw, node);
  rw.Replace(node, build.Mul(x, build.Op("RealDiv", {build.Scalar(c, 1), c})));
}

// (x * a) * b  =>  x * (a * b)        -x * b  =>  x * -b        (x * a + c) * b  =>  x * (a * b) + c * b
void MergeFactors(Node& node, Rewriter& rw) {
  Output inner, x, a, b, c;
  Node* sum = nullptr;
  if (!Match(node, m::Op("Mul", m::Once(m::Any(&inner)), ModerateFactor(&b))) || !IsCheapToReplace(b)) return;
  Builder build(rw, node);
  if (MatchOperand(inner, m::Op("Neg", m::Any(&x)))) return rw.Replace(node, build.Mul(x, build.Op("Neg", {b})));

  const auto product = m::Op("Mul", m::Any(&x), ModerateFactor(&a));
  const auto shifted = m::As(&sum, m::OneOf(m::Op(IsAdd, m::Once(product), ModerateTerm(&c)),
                                            m::Op("Sub", m::Once(product), ModerateTerm(&c))));
  const bool shifts = MatchOperand(inner, shifted);
  if (!shifts && !MatchOperand(inner, product)) return;
  if (!MergeWithoutGrowing(a, b) || !IsCheapToReplace(a) ||
      (shifts && (!MergeWithoutGrowing(c, b) || !IsCheapToReplace(c))) || !MayRegroup(node, rw))
    return;
  Node& scaled = build.Mul(x, build.Mul(a, b));
  rw.Replace(node, shifts ? build.Op(sum->op(), {scaled, build.Mul(c, b)}) : scaled);
}

// (x + a) + b  =>  x + (a + b), and likewise with Sub
void MergeTerms(Node& node, Rewriter& rw) {
  const auto shift = [](auto x, Output* c) {
    return m::OneOf(m::Op(IsAdd, x, ModerateTerm(c)), m::Op("Sub", x, ModerateTerm(c)));
  };
  Output x, a, b;
  Node* inner;
  if (!Match(node, shift(m::Once(m::As(&inner, shift(m::Any(&x), &a))), &b))) return;
  if (!MergeWithoutGrowing(a, b) || !IsCheapToReplace(a) || !IsCheapToReplace(b)) return;
  if (MustStayApart(ConstantOf(a)->Floats(), ConstantOf(b)->Floats()) || !MayRegroup(node, rw)) return;
  Builder build(rw, node);
  const bool same_sign = inner->Is("Sub") == node.Is("Sub");
  rw.Replace(node, build.Op(inner->op(), {x, same_sign ? build.Add(a, b) : build.Op("Sub", {a, b})}));
}

// BiasAdd(x, b) + c, where c has the rank of x. TensorFlow would make that BiasAdd(c, b) + x, which fails if c has one
// value for all channels. It leaves a c of lower rank alone.
void KeepOffsetApartFromBias(Node& node, Rewriter& rw) {
  for (int slot : {0, 1}) {
    const std::optional<Tensor> offset = ConstantOf(node.input(slot));
    if (!offset || offset->rank() < 2 || offset->dims().front() != 1 || offset->dims().back() != 1) continue;
    const Output biased = OriginOf(node.input(1 - slot));
    if (!biased->Is("BiasAdd") || !IsFloat(offset->dtype()) || rw.shapes().RankOf(biased) != offset->rank()) continue;
    const Dims lower(offset->dims().begin() + 1, offset->dims().end());
    return rw.SetConstantInput(node, slot, Tensor(offset->dtype(), lower, offset->bytes()));
  }
}

// Cast(x) to its own type  =>  x
void RemoveIdleCast(Node& node, Rewriter& rw) {
  if (node.attr("SrcT").type() == node.attr("DstT").type()) rw.Replace(node, node.input(0));
}

}  // namespace

Rules ArithmeticRules() {
  return {
      {"remove_idle_arithmetic",
       {"Mul", "RealDiv", "Sub", "Add", "AddV2"},
       "Removes multiplication by 1 and the like, where it does not broadcast.",
       RemoveIdleArithmetic},
      {"remove_idle_casts", {"Cast"}, "Removes a Cast to the same type.", RemoveIdleCast},
      {"multiply_by_reciprocal",
       {"RealDiv"},
       "Turns division by a constant into multiplication, unless the result may be rounded, compared or magnified.",
       MultiplyByReciprocal},
      {"merge_constant_factors",
       {"Mul"},
       "Merges multiplications by constants of moderate size, also across an addition.",
       MergeFactors},
      {"merge_constant_terms", {"Add", "AddV2", "Sub"}, "Merges additions of constants of moderate size.", MergeTerms},
      {"keep_offset_apart_from_bias",
       {"Add", "AddV2"},
       "Lowers the rank of an offset after a BiasAdd, as TensorFlow would swap the two into a graph that fails.",
       KeepOffsetApartFromBias,
       Rule::kLast},
  };
}

}  // namespace graph_transforms
