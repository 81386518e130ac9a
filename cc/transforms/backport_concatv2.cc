#include <algorithm>

#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

using tensorflow::DT_INT32;

void Backport(Rewriter& rw, Node& concat) {
  const int last = concat.input_count() - 1;
  const Output axis = concat.input(last);
  if (const DataType dtype = concat.attr("Tidx").type(); dtype != DT_INT32) {
    if (const std::vector<int64_t> value = ConstantInts(axis); value.size() == 1) {
      rw.SetConstantInput(concat, last, Tensor::OfInts(DT_INT32, {}, value));
    } else {
      Node& cast = rw.AddNode(concat, absl::StrCat(concat.name(), "/axis"), "Cast", {axis});
      concat.SetInput(last, cast.SetType("SrcT", dtype).SetType("DstT", DT_INT32));
    }
  }
  std::vector<Output> inputs = concat.CopyInputs();
  std::rotate(inputs.begin(), inputs.end() - 1, inputs.end());
  concat.SetInputs(inputs);
  concat.SetOp("Concat");
  concat.RemoveAttr("Tidx");
}

void BackportConcatV2(TransformFuncContext&, Rewriter& rw) {
  for (Node& node : rw.graph()) {
    if (node.Is("ConcatV2")) Backport(rw, node);
  }
}

REGISTER_GRAPH_TRANSFORM("backport_concatv2", BackportConcatV2)
    .Help("Replaces ConcatV2 by Concat, for runtimes from before TensorFlow 1.0.");

}  // namespace
}  // namespace graph_transforms
