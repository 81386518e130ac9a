#include "cc/freeze/saved_objects.h"

#include "absl/strings/strip.h"
#include "cc/freeze/state.h"
#include "cc/passes/inlining.h"

namespace graph_transforms {
namespace {

// Outside its functions, such a graph assigns one variable to another only to make the copy that is saved.
void UniteVariablesWithTheirCopies(Graph& graph) {
  for (Node& node : graph) {
    Node* copy = VariableAssignedBy(node);
    if (!copy || !node.uses().empty() || !node.input(1)->Is("ReadVariableOp")) continue;
    Node& variable = *node.input(1)->input(0);
    if (!IsVariable(variable) || &variable == copy) continue;
    graph.Remove(node);
    copy->MoveReaders([&](int) { return Output(variable); });
  }
}

void NameAnonymousTables(Rewriter& rw) {
  // A model that was loaded and saved again makes each table in a function of its own.
  std::vector<Node*> makers;
  for (Node& node : rw.graph()) {
    if (IsCall(node) && OutputType(node) == tensorflow::DT_RESOURCE) makers.push_back(&node);
  }
  InlineCalls(rw, makers);
  rw.Apply({"AnonymousHashTable", "AnonymousMutableHashTable", "AnonymousMutableHashTableOfTensors",
            "AnonymousMutableDenseHashTable"},
           [](Node& table) {
             table.SetOp(absl::StrCat(absl::StripPrefix(table.op(), "Anonymous"), "V2"));
             table.SetString("shared_name", absl::StrCat("anonymous/", table.name()));
           });
}

}  // namespace

void MatchGraphToObjects(Model& model) {
  if (!model.has_objects) return;
  Rewriter rw(*model.graph);
  UniteVariablesWithTheirCopies(rw.graph());
  NameAnonymousTables(rw);
}

}  // namespace graph_transforms
