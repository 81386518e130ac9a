// Moves arithmetic with a constant back to the layer that it can be folded into.
#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "cc/rewrite/layers.h"
#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

// A layer with weights of its own, and perhaps its bias, whose result has one reader.
bool IsFoldableLayer(Output tensor) {
  const Node* node = m::Producer(tensor, /*root=*/false);
  if (!node || node != tensor.node || !node->SoleDataUse()) return false;
  if (node->Is("BiasAdd"))
    return ConstBehind(node->input(1)) && !node->input(0)->Is("BiasAdd") && IsFoldableLayer(node->input(0));
  return WeightLayoutOf(*node) && ConstBehind(node->input(kWeightsSlot)) &&
         IsPrivateConstant(node->input(kWeightsSlot), *node) &&
         ConstantOf(node->input(kWeightsSlot)).value_or(Tensor::Scalar(0)).rank() == WeightLayoutOf(*node)->rank;
}

// Reshape(layer(x)) + c  =>  Reshape(layer(x) + c), where c spans just the axes that the channels are split into
void HoistOverReshape(Node& node, Rewriter& rw) {
  Node* reshape = nullptr;
  Output c;
  const auto reshaped = m::Once(m::As(&reshape, m::Op(IsReshaping)));
  if (!Match(node, m::Op(node.op(), reshaped, m::Const(&c))) || !IsFoldableLayer(reshape->input(0))) return;
  const Output layer = reshape->input(0);
  const std::optional<Tensor> value = ConstantOf(c);
  const Dims from = rw.shapes().Of(layer).value_or(Dims()), to = rw.shapes().Of(*reshape).value_or(Dims());
  if (!value || from.empty() || value->size() != from.back() || value->dims().size() > to.size()) return;
  const auto spanned = std::find_if(value->dims().begin(), value->dims().end(), [](int64_t size) { return size != 1; });
  if (!std::equal(spanned, value->dims().end(), to.end() - (value->dims().end() - spanned))) return;
  for (const Node* each : {&node, layer.node}) {
    if (absl::StartsWith(each->attr("data_format").s(), "NC")) return;
  }
  Builder build(rw, node);
  std::vector<Output> inputs = reshape->CopyInputs();
  inputs[0] = build.Copy(node, {layer, build.Reshape(c, {from.back()})});
  rw.Replace(node, build.Copy(*reshape, inputs));
}

// The path from a tensor back to a layer or a table of embeddings, through nodes that a scalar factor commutes with.
bool FindPathBack(Output tensor, std::vector<Use>& path) {
  constexpr size_t kLongestPath = 6;
  if (IsFoldableLayer(tensor)) return true;
  Node* node = m::Producer(tensor, /*root=*/false);
  if (!node || node != tensor.node || !node->SoleDataUse() || path.size() == kLongestPath) return false;
  if (node->Is("Const")) return !path.empty() && path.back().reader->Is("GatherV2") && !node->content().empty();
  const bool rearranges = IsReshaping(*node) || node->IsAnyOf({"Transpose", "GatherV2"});
  const bool multiplies = IsMatMul(*node) || node->Is("Einsum");
  for (int slot = 0; slot < (multiplies ? node->input_count() : rearranges); ++slot) {
    path.push_back({node, slot, 0});
    if (FindPathBack(node->input(slot), path)) return true;
    path.pop_back();
  }
  return false;
}

// MatMul(Transpose(Reshape(layer(x))), k) * s  =>  the same of layer(x) * s, as for the scale of attention
void HoistScalar(Node& node, Rewriter& rw) {
  Output x, scale;
  std::vector<Use> path;
  if (!Match(node, m::Op("Mul", m::Any(&x), m::Const(&scale))) || node.attr("T").type() != tensorflow::DT_FLOAT) return;
  const std::optional<Tensor> value = ConstantOf(scale);
  const double size = value && value->rank() == 0 ? std::abs(value->Floats()[0]) : 0;
  if (!(size >= 1e-4 && size <= 1e4) || !FindPathBack(x, path) || path.empty()) return;
  Node& first = *path.back().reader;
  Builder build(rw, first);
  first.SetInput(path.back().slot, build.Mul(first.input(path.back().slot), build.Const(*value)));
  rw.Replace(node, x);
}

}  // namespace

Rules HoistingRules() {
  return {
      {"hoist_over_reshape",
       {"Add", "AddV2", "BiasAdd", "Mul"},
       "Moves a bias or scale from after a Reshape to the layer before it.",
       HoistOverReshape,
       Rule::kLate},
      {"hoist_scalar_factor",
       {"Mul"},
       "Moves a scalar factor, such as that of attention, back to a layer or an embedding table.",
       HoistScalar,
       Rule::kLate},
  };
}

}  // namespace graph_transforms
