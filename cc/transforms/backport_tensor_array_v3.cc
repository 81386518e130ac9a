#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

// TensorFlow refuses the V2 ops in a graph from any later producer.
constexpr int kLastProducerWithV2 = 25;

bool MakesArray(const Node& node) { return node.IsAnyOf({"TensorArrayV3", "TensorArrayGradV3"}); }

bool UsesArray(const Node& node) {
  return node.IsAnyOf({"TensorArrayGradV3", "TensorArrayWriteV3", "TensorArrayReadV3", "TensorArrayGatherV3",
                       "TensorArrayScatterV3", "TensorArrayConcatV3", "TensorArraySplitV3", "TensorArraySizeV3",
                       "TensorArrayCloseV3"});
}

// A V2 handle is a string, so every node that passes one on changes its type.
void RetypeCarriers(Node& array) {
  for (std::vector<Node*> pending = {&array}; !pending.empty();) {
    const Node& node = *pending.back();
    pending.pop_back();
    for (const Use& use : node.uses()) {
      Node& reader = *use.reader;
      if (use.is_control() || (use.port > 0 && !IsSwitch(node)) || UsesArray(reader)) continue;
      if (!reader.Is("Identity") && !IsControlFlow(reader)) {
        throw Invalid("the handle of '", array.name(), "' goes to '", reader.name(), "' (", reader.op(),
                      "), which cannot take a V2 handle");
      }
      if (reader.attr("T").type() == tensorflow::DT_STRING) continue;
      reader.SetType("T", tensorflow::DT_STRING).RemoveAttr(kOutputShapesAttr);
      reader.SetOtherFields({});
      pending.push_back(&reader);
    }
  }
}

void ReplaceFlow(Rewriter& rw, Node& array) {
  if (array.roles().higher_port) throw Invalid("the flow of '", array.name(), "' is listed, but the V2 op has none");
  Node& flow = rw.AddConst(array, absl::StrCat(array.name(), "/replacement_flow_node"), Tensor::Scalar(1));
  array.MoveReaders([&](int port) { return port == 0 ? Output(array) : Output(flow); });
  array.RemoveAttr("identical_element_shapes");
  array.RemoveAttr(kOutputShapesAttr);
  array.SetOtherFields({});
}

void BackportTensorArrayV3(TransformFuncContext&, Rewriter& rw) {
  std::vector<Node*> nodes;
  for (Node& node : rw.graph()) {
    if (MakesArray(node) || UsesArray(node)) nodes.push_back(&node);
  }
  for (Node* node : nodes) {
    if (!MakesArray(*node)) continue;
    RetypeCarriers(*node);
    ReplaceFlow(rw, *node);
  }
  for (Node* node : nodes) node->SetOp(absl::StrCat(node->op().substr(0, node->op().size() - 1), "2"));
  if (!nodes.empty() && rw.graph().producer() > kLastProducerWithV2) rw.graph().SetProducer(kLastProducerWithV2);
}

REGISTER_GRAPH_TRANSFORM("backport_tensor_array_v3", BackportTensorArrayV3)
    .Help(
        "Replaces the TensorArray V3 ops by the V2 ones, and lowers the graph's producer version to 25 so that they "
        "load.")
    .MakesNamesWith({"/replacement_flow_node"});

}  // namespace
}  // namespace graph_transforms
