// Dropout whose rate has become the constant 0.
#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

// floor(1 + noise) and noise >= 0 keep everything, as noise lies in [0, 1).
auto FullMask(Node** noise) {
  const auto uniform = m::As(noise, m::Op(IsUniformNoise));
  const auto mask =
      m::OneOf(m::Op("GreaterEqual", uniform, m::Scalar(0)), m::Op("Floor", m::Op(IsAdd, uniform, m::Scalar(1))));
  return m::OneOf(mask, m::Op("Cast", mask));
}

// x * full_mask, or Select(full_mask, x, 0)  =>  x
void RemoveIdleDropout(Node& node, Rewriter& rw) {
  Node* noise;
  Output x;
  if (!Match(node, m::OneOf(m::Op("Mul", FullMask(&noise), m::Any(&x)),
                            m::Op("SelectV2", FullMask(&noise), m::Any(&x), m::Scalar(0)))))
    return;
  const PartialShape shape = rw.shapes().Symbolic(x);
  const bool keeps_shape = MatchOperand(noise->input(0), m::Op("Shape", m::Same(&x))) ||
                           (shape && Broadcast(shape, rw.shapes().Symbolic(*noise)) == shape);
  if (keeps_shape) rw.Replace(node, x);
}

}  // namespace

Rules DropoutRules() {
  return {
      {"remove_idle_dropout", {"Mul", "SelectV2"}, "Removes dropout whose rate is the constant 0.", RemoveIdleDropout}};
}

}  // namespace graph_transforms
