#include "cc/freeze/likely_ends.h"

#include "absl/strings/str_join.h"
#include "cc/freeze/training_graphs.h"
#include "cc/graph/ports.h"

namespace graph_transforms {

std::vector<Node*> LikelyOutputs(const Graph& graph) {
  std::vector<Node*> outputs;
  if (IsTrainingGraph(graph)) {
    for (const std::string& name : LikelyInferenceOutputs(graph)) outputs.push_back(graph.Find(name));
    if (!outputs.empty()) return outputs;
  }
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
