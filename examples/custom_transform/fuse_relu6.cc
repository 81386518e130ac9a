// An example of a transform of your own. See docs/custom-transforms.md.
#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

// Minimum(Relu(x), 6)  =>  Relu6(x)
void FuseRelu6(TransformFuncContext& context, Rewriter& rw) {
  const double slack = context.Float("slack");
  rw.Apply({"Minimum"}, [&](Node& minimum) {
    // Match.
    Node& relu = *minimum.input(0);
    const Output limit = minimum.input(1);
    const std::optional<Tensor> value = ConstantOf(limit);
    if (!relu.Is("Relu") || !value || value->rank() != 0 || !IsFloat(value->dtype())) return;

    // Check.
    if (std::abs(value->Floats()[0] - 6) > slack) return rw.Decline(minimum, "its limit is not 6");
    if (!IsPrivateTo(relu, minimum)) return rw.Decline(minimum, "the result of '", relu.name(), "' is still needed");

    // Edit.
    rw.InheritControls(minimum, relu);
    rw.InheritConstantControls(minimum, limit);
    rw.Become(minimum, "Relu6", {relu.input(0)}).SetType("T", value->dtype());
    rw.RemoveIfUnused(relu);
    rw.RemoveIfUnused(*limit);
  });
}

REGISTER_GRAPH_TRANSFORM("fuse_relu6", FuseRelu6)
    .Help("Replaces Minimum(Relu(x), 6) by Relu6(x).")
    .Takes(Parameter::Float("slack", "How far from 6 the limit may be.").Default("0").AtLeast(0));

}  // namespace
}  // namespace graph_transforms
