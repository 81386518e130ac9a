#include "cc/pipeline/registry.h"
#include "cc/transforms/quantize/float_weights.h"

namespace graph_transforms {
namespace {

void RoundWeights(TransformFuncContext& context, Rewriter& rw) {
  constexpr int64_t kSmallestSize = 16;
  const int64_t steps = context.Int("num_steps");
  for (FloatWeights& weights : FindFloatWeights(rw, kSmallestSize)) {
    const Range range = weights.overall();
    weights.channels = {};
    weights.ranges = {range};
    if ((range.max - range.min) / steps < std::numeric_limits<float>::min()) {
      rw.Decline(*weights.node, "its values are all the same, or too close to tell apart");
    } else if (LosesSmallValues(weights, /*zero_is_exact=*/false)) {
      rw.Decline(*weights.node, kLosesSmallValues);
    } else {
      weights.node->SetValue(RoundToSteps(weights.value, range, steps));
    }
  }
}

REGISTER_GRAPH_TRANSFORM("round_weights", RoundWeights)
    .Help(
        "Rounds each float32 constant of 16 or more elements to a few levels. The file keeps its size, but "
        "compresses far better. Constants that rounding would ruin, such as masks, are left alone.")
    .Takes(Parameter::Int("num_steps", "The number of levels.").Default("256").AtLeast(1))
    .Lossy();

}  // namespace
}  // namespace graph_transforms
