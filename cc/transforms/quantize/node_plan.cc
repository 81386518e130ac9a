#include "cc/transforms/quantize/node_plan.h"

#include <algorithm>
#include <cmath>

#include "cc/graph/order.h"
#include "cc/pipeline/accuracy.h"
#include "cc/transforms/quantize/eight_bit.h"
#include "cc/transforms/quantize/sensitivity.h"
#include "cc/transforms/quantize/stored_weights.h"

namespace graph_transforms {
namespace {

// The operands that are quantized anew on each run.
std::vector<Output> ActivationsOf(const Node& node) {
  std::vector<Output> activations;
  for (int slot = 0; slot < node.input_count(); ++slot) {
    if (IsQuantizedInput(node, slot) && !IsWeights(node.input(slot))) activations.push_back(node.input(slot));
  }
  return activations;
}

std::vector<PlannedNode> ConvertibleNodes(Rewriter& rw, const std::vector<std::string>& ignored) {
  Sensitivity sensitivity(rw.graph());
  Shapes shapes(rw.graph());
  std::vector<PlannedNode> nodes;
  for (Node* node : TopologicalOrder(rw.graph())) {
    if (node->fed()) continue;
    if (node->Is(kFakeQuant)) nodes.push_back({node->id()});
    const EightBitOp* op = EightBitOpFor(*node);
    if (!op || AppliesChannelScales(*node) || std::count(ignored.begin(), ignored.end(), node->op()) > 0) continue;
    std::optional<std::string_view> why = sensitivity.WhyFloat(*node);
    if (!why) why = WhyNotEightBit(*node, shapes);
    if (why) {
      rw.Decline(*node, "it stays in float: ", *why);
    } else {
      nodes.push_back({node->id(), op, op->op == "QuantizedConcat" ? ConcatAxis(*node, shapes) : std::nullopt,
                       RankIfEmptyInputFails(*node, shapes)});
    }
  }
  return nodes;
}

// Going into eight bits and out again costs time and accuracy, which only a layer pays back. So the other nodes are
// kept only where they carry codes all the way from one layer to the next.
void KeepOnlyLayersAndLinks(const Graph& graph, const std::vector<PlannedNode>& nodes, NodeMap<bool>& chosen) {
  NodeMap<bool> gives_codes, leads_to_layer;
  for (const PlannedNode& planned : nodes) {
    const Node& node = *graph.FindById(planned.id);
    if (!planned.op || IsLayer(node)) {
      gives_codes[node] = chosen[node] && (!planned.op || !NeedsChannelScales(node));
    } else if (chosen[node]) {
      const std::vector<Output> operands = ActivationsOf(node);
      const auto has_codes = [&](Output operand) { return gives_codes[*operand]; };
      chosen[node] = gives_codes[node] = !operands.empty() && std::all_of(operands.begin(), operands.end(), has_codes);
    }
  }
  for (auto planned = nodes.rbegin(); planned != nodes.rend(); ++planned) {
    const Node& node = *graph.FindById(planned->id);
    if (!planned->op || !(chosen[node] &= IsLayer(node) || leads_to_layer[node])) continue;
    for (const Output& operand : ActivationsOf(node)) leads_to_layer[*operand] = true;
  }
}

void DropNodesIf(std::vector<PlannedNode>& nodes, Graph& graph, absl::FunctionRef<bool(Node&)> unwanted) {
  const auto goes = [&](const PlannedNode& planned) { return planned.op && unwanted(*graph.FindById(planned.id)); };
  nodes.erase(std::remove_if(nodes.begin(), nodes.end(), goes), nodes.end());
}

// The largest error that calibration has found around a node.
double ErrorAround(Node& node, const Calibration& calibration) {
  std::vector<Output> tensors = ActivationsOf(node);
  tensors.push_back(node);
  double error = 0;
  for (const Output& tensor : tensors) error = std::max(error, calibration.Of(tensor).value_or(Calibrated{}).error);
  return error;
}

void Calibrate(TransformFuncContext& context, Rewriter& rw, NodePlan& plan) {
  Graph& graph = rw.graph();
  NodeMap<bool> useful;
  for (const PlannedNode& planned : plan.nodes) useful[*graph.FindById(planned.id)] = true;
  KeepOnlyLayersAndLinks(graph, plan.nodes, useful);
  DropNodesIf(plan.nodes, graph, [&](Node& node) {
    if (!useful[node]) rw.Decline(node, "it stays in float: it is not on an eight-bit path between two layers");
    return !useful[node];
  });

  std::vector<Output> tensors;
  for (const PlannedNode& planned : plan.nodes) {
    if (!planned.op) continue;
    Node& node = *graph.FindById(planned.id);
    for (const Output& operand : ActivationsOf(node)) tensors.push_back(operand);
  }
  plan.calibration.emplace(context, rw, tensors);
  DropNodesIf(plan.nodes, graph, [&](Node& node) {
    const bool finite = std::isfinite(ErrorAround(node, *plan.calibration));
    if (!finite) rw.Decline(node, "it stays in float: ", kNotFiniteOnCalibration);
    return !finite;
  });
}

Layer LayerStartingAt(const Node& node, bool calibrated) {
  if (!IsLayer(node)) return {&node};
  // Without calibration, float weights are stored as they are.
  const std::optional<Tensor> weights = calibrated ? ConstantOf(node.input(kWeightsSlot)) : std::nullopt;
  const int64_t size = weights ? weights->size() : 0;
  return {&node, 0, size, size, 4 * size};
}

}  // namespace

NodePlan PlanNodes(TransformFuncContext& context, Rewriter& rw) {
  NodePlan plan{ConvertibleNodes(rw, context.Strings("ignore_op")), {}, {}};
  if (context.accuracy().has_calibration_inputs()) Calibrate(context, rw, plan);

  NodeMap<std::optional<size_t>> layer_of;
  for (PlannedNode& planned : plan.nodes) {
    if (!planned.op) continue;
    Node& node = *rw.graph().FindById(planned.id);
    std::optional<size_t> layer;
    for (const Output& operand : IsLayer(node) ? std::vector<Output>() : ActivationsOf(node))
      layer = std::max(layer, layer_of[*operand]);
    if (!layer) plan.layers.push_back(LayerStartingAt(node, plan.calibration.has_value()));
    layer_of[node] = planned.layer = layer.value_or(plan.layers.size() - 1);
    double& suspicion = plan.layers[planned.layer].suspicion;
    if (plan.calibration) suspicion = std::max(suspicion, ErrorAround(node, *plan.calibration));
  }
  return plan;
}

NodeMap<bool> ChooseNodes(const Graph& graph, const NodePlan& plan, const std::vector<Form>& forms) {
  NodeMap<bool> chosen;
  for (const PlannedNode& planned : plan.nodes) {
    const Node& node = *graph.FindById(planned.id);
    chosen[node] = !planned.op || forms[planned.layer] <= (IsLayer(node) ? Form::kCareful : Form::kSmall);
  }
  if (plan.calibration) KeepOnlyLayersAndLinks(graph, plan.nodes, chosen);
  return chosen;
}

}  // namespace graph_transforms
