#include "cc/inspect/summary.h"

#include <atomic>
#include <set>

#include "cc/freeze/likely_ends.h"
#include "cc/freeze/prepare.h"
#include "cc/freeze/training_graphs.h"
#include "cc/graph/order.h"
#include "cc/graph/writer.h"
#include "cc/inspect/json.h"
#include "cc/inspect/stats.h"
#include "cc/passes/prune.h"
#include "cc/tensor/parallel.h"
#include "cc/tensor/weights.h"

namespace graph_transforms {
namespace {

void AddUpTo(int64_t& total, int64_t count) {
  if (count > 0 && __builtin_add_overflow(total, count, &total)) total = std::numeric_limits<int64_t>::max();
}

Summary::TensorEntry Declared(const Node& node) {
  const DataType dtype = node.FindAttr("dtype") ? node.attr("dtype").type() : node.attr("T").type();
  return {std::string(node.name()), dtype, node.FindAttr("shape") != nullptr, ShapeOf(node.attr("shape").shape())};
}

void AddPipelineInputs(Node& node, NodeMap<bool>& needed, std::vector<Summary::TensorEntry>& inputs) {
  const auto& shapes = node.attr("output_shapes").list().shape();
  for (int port : PortsReadBy(needed, node)) {
    const bool has_shape = port < shapes.size();
    inputs.push_back({SpellEdge({node, port}), OutputType({node, port}).value_or(tensorflow::DT_INVALID), has_shape,
                      has_shape ? ShapeOf(shapes[port]) : std::nullopt});
  }
}

double ZeroShare(const std::vector<const Node*>& constants, size_t bytes) {
  std::atomic<int64_t> values = 0, zeros = 0;
  ParallelFor(constants.size(), bytes, [&](size_t i) {
    const std::optional<Tensor> value = constants[i]->value();
    if (!value) return;
    values += value->size();
    zeros += CountEqual(*value, 0);
  });
  return values > 0 ? static_cast<double>(zeros) / values : 0;
}

Json::Value Describe(const Summary::TensorEntry& tensor) {
  const auto size = [](int64_t size) { return size < 0 ? Json::Value() : Json::Value(size); };
  return JsonObject({{"name", tensor.name},
                     {"dtype", TypeName(tensor.dtype)},
                     {"shape", tensor.has_shape && tensor.shape ? JsonList(*tensor.shape, size) : Json::Value()}});
}

}  // namespace

Model ReadModelToSummarize(const std::string& path, const std::string& signature, const std::vector<std::string>& tags,
                           DanglingEdges& dangling) {
  Model model = ReadModel(ExpandPath(path), tags, &dangling);
  if (!dangling.empty()) return model;
  if (model.signatures.empty() && signature.empty()) {
    if (model.kind != Model::kGraphDef)
      model.graph->interface().Set(Interface::kOutputs, LikelyInferenceOutputs(*model.graph));
    return model;
  }
  Remarks unused;
  SelectPart(model, {{}, {}, signature, /*all_signatures=*/model.signatures.count(kDefaultSignature) == 0}, unused);
  RemoveUnneededNodes(*model.graph);
  model.graph->library().KeepOnlyNeededBy(*model.graph);
  return model;
}

Summary Summarize(const Model& model, const DanglingEdges& dangling) {
  const Graph& graph = *model.graph;
  Summary summary;
  summary.dangling = dangling;
  summary.variables_are_saved = model.kind != Model::kGraphDef;
  summary.ops = Stats::Of(graph, 0).ops;
  for (const auto& function : graph.library().functions()) {
    for (const auto& [op, count] : Stats::Of(*function->body().graph, 0).ops) {
      if (op != "_Arg" && op != "_Retval") summary.ops[op] += count;
    }
  }

  std::vector<Node*> outputs = graph.interface().Nodes(Interface::kOutputs);
  if (outputs.empty()) outputs = LikelyOutputs(graph);
  for (const Node* node : outputs) summary.outputs.push_back({std::string(node->name()), std::string(node->op())});
  // The labels of a training graph, and the paths of a model's assets, are not its inputs.
  NodeMap<bool> needed = Ancestors(outputs, [](const Node& node) { return IsInputPipeline(node); });
  const bool only_needed = IsTrainingGraph(graph);
  std::set<std::string_view> assets;
  for (const Asset& asset : model.assets) assets.insert(TensorName::Parse(asset.tensor).node);

  std::vector<const Node*> float_constants;
  size_t float_bytes = 0;
  for (Node& node : graph) {
    summary.control_edges += node.controls().size();
    if (!node.device().empty()) ++summary.devices[std::string(node.device())];
    const bool may_be_input = (needed[node] || !only_needed) && !assets.count(node.name());
    if (node.fed() || (may_be_input && node.Is("Placeholder"))) summary.inputs.push_back(Declared(node));
    if (may_be_input && IsInputPipeline(node)) AddPipelineInputs(node, needed, summary.inputs);
    if (!IsVariable(node) && !node.Is("Const")) continue;

    const DataType dtype = WithoutRef(node.attr("dtype").type());
    const auto& shape = IsVariable(node) ? node.attr("shape").shape() : node.attr(kValueAttr).tensor().tensor_shape();
    const int64_t count = ElementCount(ShapeOf(shape).value_or(Dims{-1}));
    if (IsVariable(node)) summary.variables.push_back(Declared(node));
    AddUpTo(IsVariable(node) ? summary.variable_parameters : summary.const_parameters, count);
    const int64_t element_size = ElementSize(dtype);
    AddUpTo(summary.weight_bytes[TypeName(dtype)],
            element_size ? ElementCount({count, element_size}) : node.stored_bytes());
    if (node.Is("Const") && IsFloat(dtype)) {
      float_constants.push_back(&node);
      float_bytes += node.stored_bytes();
    }
  }
  summary.zero_share = ZeroShare(float_constants, float_bytes);
  return summary;
}

void RefuseDanglingEdges(const Summary& summary) {
  if (summary.dangling.empty()) return;
  const auto& [source, node] = summary.dangling.front();
  throw Invalid("node '", node, "' reads '", source, "', which is not in the graph");
}

std::string ToJson(const Summary& summary) {
  RefuseDanglingEdges(summary);
  const auto output = [](const Summary::OutputEntry& entry) {
    return JsonObject({{"name", entry.name}, {"op", entry.op}});
  };
  return JsonText(JsonObject({{"inputs", JsonList(summary.inputs, Describe)},
                              {"variables", JsonList(summary.variables, Describe)},
                              {"outputs", JsonList(summary.outputs, output)},
                              {"const_parameters", summary.const_parameters},
                              {"variable_parameters", summary.variable_parameters},
                              {"control_edges", summary.control_edges},
                              {"devices", JsonMap(summary.devices)},
                              {"ops", JsonMap(summary.ops)},
                              {"weight_bytes", JsonMap(summary.weight_bytes)},
                              {"zero_share", summary.zero_share}}));
}

}  // namespace graph_transforms
