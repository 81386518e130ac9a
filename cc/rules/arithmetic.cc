// Elementwise arithmetic with constants.
#include <cmath>

#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

// Adding 0 turns -0 into 0, so it is idle only where there is no -0.
bool IsNeverMinusZero(Output x) { return !IsFloat(OutputType(x).value_or(tensorflow::DT_FLOAT)) || IsUniformNoise(*x); }

// x * 1, x / 1, x - 0, x + 0  =>  x
void RemoveIdleArithmetic(Node& node, Rewriter& rw) {
  Output x;
  const bool idle =
      Match(node, m::OneOf(m::Op("Mul", m::Any(&x), m::Scalar(1)), m::Op("RealDiv", m::Any(&x), m::Scalar(1)),
                           m::Op("Sub", m::Any(&x), m::Scalar(0)))) ||
      (Match(node, m::Op(IsAdd, m::Any(&x), m::Scalar(0))) && IsNeverMinusZero(x));
  if (idle) rw.Replace(node, x);
}

}  // namespace

Rules ArithmeticRules() {
  return {
      {"remove_idle_arithmetic",
       {"Mul", "RealDiv", "Sub", "Add", "AddV2"},
       "Removes multiplication by 1 and the like.",
       RemoveIdleArithmetic},
  };
}

}  // namespace graph_transforms
