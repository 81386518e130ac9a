// Elementwise arithmetic with constants.
#include <algorithm>
#include <cmath>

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
                    : node.Is("Sub")
                        ? IsUniform(*value, 0) && value->bytes() == Blob(std::string(value->bytes().size(), '\0'))
                        : IsUniform(*value, 0) && IsNeverMinusZero(x);
  if (!idle || SizesTransposedConvolution(node)) return;
  const PartialShape shape = value->rank() > 0 ? rw.shapes().Symbolic(x) : Dims();
  if (shape && Broadcast(shape, value->dims()) == shape) rw.Replace(node, x);
}

// Whether a change in the last bit of the node's result could soon become a whole step.
bool IsRoundedOrCompared(const Node& node, int hops_left = 3) {
  constexpr size_t kMostReaders = 16;
  if (node.uses().size() > kMostReaders) return true;
  return std::any_of(node.uses().begin(), node.uses().end(), [&](const Use& use) {
    const Node& reader = *use.reader;
    if (use.is_control()) return false;
    if (reader.Is("Cast")) return !IsFloat(reader.attr("DstT").type());
    if (reader.IsAnyOf({"Floor", "Ceil", "Round", "Rint", "Sign", "FloorDiv", "FloorMod", "Equal", "NotEqual", "Less",
                        "LessEqual", "Greater", "GreaterEqual", "Bucketize", "Range"}))
      return true;
    const bool hands_on = IsBinary(reader) || IsReshaping(reader) || reader.IsAnyOf({"Identity", "Neg", "Pack"});
    return hands_on && hops_left > 0 && IsRoundedOrCompared(reader, hops_left - 1);
  });
}

// A float32 or float64 constant of such a size that regrouping arithmetic with it only changes the rounding.
// Huge ones are masks, or round a value by being added and taken away again.
auto Moderate(Output* constant, double least) {
  return [=](Output found, bool) {
    constexpr int64_t kLargestOperand = 1 << 16;
    constexpr double kLargest = 1e4;
    const std::optional<Tensor> value = ConstantOf(*constant = found);
    if (!value || ElementSize(value->dtype()) < 4 || !IsFloat(value->dtype()) || value->size() > kLargestOperand)
      return false;
    const std::vector<double> numbers = value->Floats();
    return std::all_of(numbers.begin(), numbers.end(),
                       [&](double x) { return std::abs(x) >= least && std::abs(x) <= kLargest; });
  };
}
auto Factor(Output* constant) { return Moderate(constant, 1e-4); }
auto Term(Output* constant) { return Moderate(constant, 0); }

// Whether one constant can stand for both without being larger than either.
bool Combine(Output a, Output b) {
  const Tensor x = *ConstantOf(a), y = *ConstantOf(b);
  return ElementCount(*Broadcast(x.dims(), y.dims())) == std::max(x.size(), y.size());
}

// Others may keep the old constant, so only a small one is worth a changed copy.
bool MayChange(Output constant) {
  constexpr size_t kSmallBytes = 1 << 10;
  return constant->SoleDataUse() || ConstantOf(constant)->byte_size() <= kSmallBytes;
}

bool MayRegroup(Node& node, Rewriter& rw) {
  if (!IsRoundedOrCompared(node)) return true;
  rw.Decline(node, "its result is rounded or compared, so its last bit matters");
  return false;
}

// x / c  =>  x * (1 / c)
void MultiplyByReciprocal(Node& node, Rewriter& rw) {
  Output x, c;
  if (!Match(node, m::Op("RealDiv", m::Any(&x), Factor(&c))) || !MayChange(c) || !MayRegroup(node, rw)) return;
  Builder build(rw, node);
  rw.Replace(node, build.Mul(x, build.Op("RealDiv", {build.Scalar(c, 1), c})));
}

// (x * a) * b  =>  x * (a * b)        -x * b  =>  x * -b        (x * a + c) * b  =>  x * (a * b) + c * b
void MergeFactors(Node& node, Rewriter& rw) {
  Output inner, x, a, b, c;
  Node* sum = nullptr;
  if (!Match(node, m::Op("Mul", m::Once(m::Any(&inner)), Factor(&b))) || !MayChange(b)) return;
  Builder build(rw, node);
  if (MatchOperand(inner, m::Op("Neg", m::Any(&x)))) return rw.Replace(node, build.Mul(x, build.Op("Neg", {b})));

  const auto product = m::Op("Mul", m::Any(&x), Factor(&a));
  const auto shifted =
      m::As(&sum, m::OneOf(m::Op(IsAdd, m::Once(product), Term(&c)), m::Op("Sub", m::Once(product), Term(&c))));
  const bool shifts = MatchOperand(inner, shifted);
  if (!shifts && !MatchOperand(inner, product)) return;
  if (!Combine(a, b) || !MayChange(a) || (shifts && (!Combine(c, b) || !MayChange(c))) || !MayRegroup(node, rw)) return;
  Node& scaled = build.Mul(x, build.Mul(a, b));
  rw.Replace(node, shifts ? build.Op(sum->op(), {scaled, build.Mul(c, b)}) : scaled);
}

// (x + a) + b  =>  x + (a + b), and likewise with Sub
void MergeTerms(Node& node, Rewriter& rw) {
  const auto shift = [](auto x, Output* c) { return m::OneOf(m::Op(IsAdd, x, Term(c)), m::Op("Sub", x, Term(c))); };
  Output x, a, b;
  Node* inner;
  if (!Match(node, shift(m::Once(m::As(&inner, shift(m::Any(&x), &a))), &b))) return;
  if (!Combine(a, b) || !MayChange(a) || !MayChange(b)) return;
  // In (x - 1) + 1e-10 the small term guards against a zero, and would be lost in the sum.
  const auto extremes = [](Output constant) {
    std::pair<double, double> range = {INFINITY, 0};
    for (double value : ConstantOf(constant)->Floats()) {
      if (value != 0) range = {std::min(range.first, std::abs(value)), std::max(range.second, std::abs(value))};
    }
    return range;
  };
  if (extremes(b).first < extremes(a).second * 1e-4 || !MayRegroup(node, rw)) return;
  Builder build(rw, node);
  const bool same_sign = inner->Is("Sub") == node.Is("Sub");
  rw.Replace(node, build.Op(inner->op(), {x, same_sign ? build.Add(a, b) : build.Op("Sub", {a, b})}));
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
       "Turns division by a constant into multiplication, unless the result is rounded or compared.",
       MultiplyByReciprocal},
      {"merge_constant_factors",
       {"Mul"},
       "Merges multiplications by constants of moderate size, also across an addition.",
       MergeFactors},
      {"merge_constant_terms", {"Add", "AddV2", "Sub"}, "Merges additions of constants of moderate size.", MergeTerms},
  };
}

}  // namespace graph_transforms
