#include "cc/freeze/training_graphs.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "cc/graph/order.h"
#include "cc/graph/origin.h"
#include "cc/graph/ports.h"
#include "cc/graph/writer.h"

namespace graph_transforms {
namespace {

bool OpHasAnyOf(const Node& node, std::initializer_list<std::string_view> words) {
  return std::any_of(words.begin(), words.end(), [&](auto word) { return absl::StrContains(node.op(), word); });
}

bool IsSummary(const Node& node) { return OpHasAnyOf(node, {"Summary"}); }
bool IsOptimizerStep(const Node& node) { return node.op_info().is_standard() && OpHasAnyOf(node, {"Apply"}); }
bool IsSaverOp(const Node& node) {
  return node.IsAnyOf({"Save", "SaveV2", "SaveSlices", "Restore", "RestoreV2", "RestoreSlice", "MergeV2Checkpoints"});
}
bool SetsVariable(const Node& node) { return OpHasAnyOf(node, {"Assign", "ResourceScatter"}) || TakesReference(node); }
bool IsSource(const Node& node) { return IsAnyPlaceholder(node) || IsInputPipeline(node); }

bool ReadsOutsidePipeline(const Node& node) {
  const auto starts_it = [](const Output& edge) { return edge->Is("MakeIterator"); };
  return IsInputPipeline(node) && std::none_of(node.controls().begin(), node.controls().end(), starts_it);
}

// The name of the node that a gradient node differentiates, as in "train/gradients/dense/MatMul_grad/Shape".
// It is empty for the other nodes of a gradient's scope, and nothing for nodes outside one.
std::optional<std::string_view> DifferentiatedBy(const Node& node) {
  const std::string_view name = node.name();
  for (std::string_view scope : absl::StrSplit(name, '/')) {
    if (scope != "gradients" && scope != "gradient_tape" && !absl::StartsWith(scope, "gradients_")) continue;
    const size_t start = scope.data() + scope.size() + 1 - name.data(), end = name.find("_grad/", start);
    return end == std::string_view::npos ? "" : name.substr(start, end - start);
  }
  return std::nullopt;
}

class TrainingParts {
 public:
  explicit TrainingParts(const Graph& graph) : graph_(graph), order_(TopologicalOrder(graph)) {
    // With an optimiser, what comes after an update is a tracked statistic. Without one, it is a streaming model.
    const bool streams = std::none_of(order_.begin(), order_.end(), [](Node* node) { return IsOptimizerStep(*node); });
    for (Node* node : order_) {
      trains_[*node] = IsOptimizerStep(*node) || IsSaverOp(*node) || IsSummary(*node) || DifferentiatedBy(*node);
      follows_input_[*node] = IsSource(*node) || ((streams || !SetsVariable(*node)) && AnyInput(*node, follows_input_));
      for (const Output& edge : node->controls()) follows_input_[*node] |= SetsVariable(*edge) && follows_input_[*edge];
      const bool is_weight = IsVariable(*node) || OpHasAnyOf(*node, {"HashTable"});
      follows_weights_[*node] = is_weight || AnyInput(*node, follows_weights_);
    }
    SpreadTraining();
    MarkReadersOfLabels();
    MarkLosses();
    SpreadTraining();
  }

  std::vector<std::string> Outputs() {
    const auto is_unread = [](const Use& use) { return IsSummary(*use.reader); };
    // A model may end in logits that only its loss reads.
    const auto only_trains = [&](const Use& use) { return use.is_control() || !IsComputed(*use.reader); };
    std::vector<std::string> names = Ends(is_unread, /*need_weights=*/true);
    if (names.empty()) names = Ends(only_trains, /*need_weights=*/true);
    return names.empty() ? Ends(is_unread, /*need_weights=*/false) : names;
  }

 private:
  static bool AnyInput(const Node& node, NodeMap<bool>& marks) {
    return std::any_of(node.inputs().begin(), node.inputs().end(), [&](const Output& edge) { return marks[*edge]; });
  }

  void SpreadTraining() {
    for (const Node* node : order_) {
      trains_[*node] |= AnyInput(*node, trains_);
      for (const Output& edge : node->controls()) trains_[*node] |= trains_[*edge];
    }
  }

  // Whether the node applies weights to something that comes of an input.
  bool IsLayer(const Node& node) {
    const bool takes_any_weights = OpHasAnyOf(node, {"MatMul", "Conv", "Gather", "Einsum", "BiasAdd", "Call", "While"});
    const auto is_weight = [&](const Output& edge) {
      const Output origin = OriginOf(edge, Behind::kControlFlow);
      return follows_weights_[*edge] && !follows_input_[*edge] &&
             (takes_any_weights || IsVariable(*origin) || origin->Is("ReadVariableOp"));
    };
    return !trains_[node] && follows_input_[node] && std::any_of(node.inputs().begin(), node.inputs().end(), is_weight);
  }

  // Labels are the inputs that training needs, but that never reach a layer.
  void MarkReadersOfLabels() {
    std::vector<Node*> layers, training;
    for (Node* node : order_) {
      if (IsLayer(*node)) layers.push_back(node);
      if (IsOptimizerStep(*node) || IsSummary(*node) || IsLossOp(*node)) training.push_back(node);
    }
    if (layers.empty()) return;
    NodeMap<bool> before_layer = Ancestors(layers), before_training = Ancestors(training);
    for (const Node* source : order_) {
      if (!IsSource(*source)) continue;
      const std::set<int> features = PortsReadBy(before_layer, *source);
      for (int port : PortsReadBy(before_training, *source)) {
        if (features.count(port)) continue;
        for (const Use& use : source->uses()) trains_[*use.reader] |= use.port == port;
      }
    }
  }

  static bool IsLossOp(const Node& node) { return OpHasAnyOf(node, {"CrossEntropy", "Loss", "InTopK"}); }

  // A loss is where differentiating starts, and a metric is what a scalar summary shows.
  void MarkLosses() {
    std::vector<Node*> measures;
    for (Node* node : order_) {
      if (IsLossOp(*node)) trains_[*node] = true;
      Node* measure = node->Is("ScalarSummary") ? node->input(1).node : nullptr;
      if (const auto name = DifferentiatedBy(*node); name && !name->empty()) measure = graph_.Find(*name);
      if (measure && OnlyReportsRead(*measure)) {
        measures.push_back(measure);
      }
    }
    // So are the sums and means that lead up to one.
    NodeMap<bool> seen;
    while (!measures.empty()) {
      Node& node = *measures.back();
      measures.pop_back();
      if (std::exchange(seen[node], true) || !OnlyTrainingReads(node)) continue;
      trains_[node] = true;
      if (!node.IsAnyOf({"Identity", "Sum", "Mean", "AddN", "Square", "SquaredDifference", "Abs"})) continue;
      for (const Output& input : node.inputs()) {
        if (input->IsAnyOf({"Sum", "Mean", "Square", "SquaredDifference", "Abs", "Sub"}))
          measures.push_back(input.node);
      }
    }
  }

  bool OnlyTrainingReads(const Node& node) {
    return std::all_of(node.uses().begin(), node.uses().end(), [&](const Use& use) { return trains_[*use.reader]; });
  }

  static bool OnlyReportsRead(const Node& node) {
    return std::all_of(node.uses().begin(), node.uses().end(), [](const Use& use) {
      return use.is_control() || IsSummary(*use.reader) || DifferentiatedBy(*use.reader);
    });
  }

  bool IsComputed(const Node& node) {
    return follows_input_[node] && !trains_[node] && !IsSource(node) && OutputCount(node) != 0 &&
           !OpHasAnyOf(node, {"Dataset", "Iterator", "Queue"});
  }

  std::vector<std::string> Ends(absl::FunctionRef<bool(const Use&)> does_not_count, bool need_weights) {
    std::vector<std::string> names;
    for (const Node& node : graph_) {
      if (!IsComputed(node) || (need_weights && !follows_weights_[node]) || IsControlFlow(node)) continue;
      if (SetsVariable(node) || node.Is("ReadVariableOp")) continue;
      // An end that something reads must be a value of the model, and not a step towards its loss.
      if (!node.uses().empty() && OnlyDescribes(node)) continue;
      if (std::all_of(node.uses().begin(), node.uses().end(), does_not_count)) names.emplace_back(node.name());
    }
    return names;
  }

  // Whether the node comes of the sizes of a tensor rather than its elements, or is only there for a gradient.
  bool OnlyDescribes(const Node& node) {
    const Node* source = &node;
    while (source->IsAnyOf({"StridedSlice", "Slice", "Cast", "Pack", "Prod"})) source = source->input(0).node;
    return source->IsAnyOf({"Shape", "ShapeN", "Size", "Rank"}) ||
           std::all_of(node.uses().begin(), node.uses().end(),
                       [](const Use& use) { return DifferentiatedBy(*use.reader) || SetsVariable(*use.reader); });
  }

  const Graph& graph_;
  const std::vector<Node*> order_;
  NodeMap<bool> trains_, follows_input_, follows_weights_;
};

}  // namespace

bool IsTrainingGraph(const Graph& graph) {
  if (!graph.pool().MayUseAnyOp({"Variable", "VariableV2", "VarHandleOp"})) return false;
  for (const Node& node : graph) {
    if (IsOptimizerStep(node) || IsSaverOp(node) || IsSummary(node)) return true;
  }
  return false;
}

std::vector<std::string> LikelyInferenceOutputs(const Graph& graph) { return TrainingParts(graph).Outputs(); }

void WarnOfInputPipelines(const Graph& graph, Remarks& remarks) {
  for (const Node& node : graph) {
    if (node.fed() || !ReadsOutsidePipeline(node)) continue;
    remarks.warnings.push_back(
        absl::StrCat("the graph still reads from the input pipeline at '", node.name(),
                     "'; to feed that node instead, list it in --inputs (or --input_node_names)"));
  }
}

std::vector<std::string> InputsInPlaceOfPipeline(const Graph& graph, const std::vector<std::string>& outputs) {
  std::vector<Node*> roots;
  for (const std::string& name : outputs) roots.push_back(graph.GetTensor(name, "output").node);
  NodeMap<bool> needed = Ancestors(roots, ReadsOutsidePipeline);
  std::vector<std::string> inputs;
  bool has_pipeline = false;
  for (Node& node : graph) {
    if (!needed[node] || (!IsPlaceholder(node) && !ReadsOutsidePipeline(node))) continue;
    has_pipeline |= !IsPlaceholder(node);
    for (int port : PortsReadBy(needed, node)) inputs.push_back(SpellEdge({node, port}));
  }
  return has_pipeline ? inputs : std::vector<std::string>();
}

std::set<int> PortsReadBy(NodeMap<bool>& readers, const Node& node) {
  std::set<int> ports;
  for (const Use& use : node.uses()) {
    if (readers[*use.reader] && !use.is_control()) ports.insert(use.port);
  }
  return ports;
}

}  // namespace graph_transforms
