#include "cc/freeze/likely_ends.h"

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "cc/graph/order.h"
#include "cc/graph/ports.h"
#include "cc/rewrite/effects.h"

namespace graph_transforms {

std::vector<Node*> LikelyOutputs(const Graph& graph) {
  std::vector<Node*> outputs;
  for (Node& node : graph) {
    if (node.uses().empty() && !node.IsAnyOf({"Const", "Assign", "NoOp", "Placeholder"})) outputs.push_back(&node);
  }
  return outputs;
}

std::string NoteOnImpliedOutputs(const std::vector<std::string>& outputs) {
  constexpr size_t kMostNamesShown = 10;
  const auto shown = absl::MakeConstSpan(outputs).subspan(0, kMostNamesShown);
  return absl::StrCat(
      "no outputs were listed, so they are taken to be: ", shown.empty() ? "(none)" : absl::StrJoin(shown, ", "),
      shown.size() < outputs.size() ? ", ..." : "");
}

std::vector<std::string> LikelyInferenceOutputs(const Graph& graph) {
  Effects effects(graph.library());
  NodeMap<bool> serves_training, follows_input;
  for (Node* node : TopologicalOrder(graph)) {
    const bool writes = effects.Of(*node) == Effect::kWrite &&
                        (absl::StrContains(node->op(), "Assign") || absl::StrContains(node->op(), "Apply") ||
                         absl::StartsWith(node->op(), "Save"));
    bool training = writes || absl::EndsWith(node->op(), "Summary") || absl::StartsWith(node->name(), "gradients");
    bool follows = IsAnyPlaceholder(*node) || IsInputPipeline(*node);
    for (const Output& edge : node->inputs()) follows |= follows_input[*edge];
    for (const auto& edges : {node->inputs(), node->controls()}) {
      for (const Output& edge : edges) training |= serves_training[*edge];
    }
    serves_training[*node] = training;
    follows_input[*node] = follows;
  }
  std::vector<std::string> names;
  for (const Node* node : LikelyOutputs(graph)) {
    if (!serves_training[*node] && follows_input[*node]) names.emplace_back(node->name());
  }
  return names;
}

void SetInterface(Graph& graph, const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
                  Remarks& remarks) {
  Interface& interface = graph.interface();
  interface.RequireInputs(!inputs.empty());
  interface.outputs_are_listed = !outputs.empty();
  interface.Set(Interface::kInputs, inputs);
  interface.Set(Interface::kOutputs, outputs);
  if (inputs.empty()) {
    for (const Node& node : graph) {
      if (IsAnyPlaceholder(node)) interface.Add(Interface::kInputs, node.name());
    }
  }
  if (outputs.empty()) {
    for (const Node* node : LikelyOutputs(graph)) interface.Add(Interface::kOutputs, node->name());
    remarks.notes.push_back(NoteOnImpliedOutputs(interface.Names(Interface::kOutputs)));
  }
}

}  // namespace graph_transforms
