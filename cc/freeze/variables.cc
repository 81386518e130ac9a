#include "cc/freeze/variables.h"

#include <algorithm>
#include <functional>

#include "cc/freeze/needed_state.h"
#include "cc/graph/order.h"
#include "cc/passes/prune.h"

namespace graph_transforms {
namespace {

std::vector<Node*> ModelInitializers(const Graph& graph) {
  std::vector<Node*> nodes = graph.interface().Nodes(Interface::kInitializers);
  nodes.erase(std::remove_if(nodes.begin(), nodes.end(), std::not_fn(LoadsModel)), nodes.end());
  return nodes;
}

// A saver may reshape or cast what it reads, and a main op may fill a variable.
std::optional<Tensor> ValueOf(Output tensor, Rewriter& rw, int steps_left = 6) {
  constexpr int64_t kMostGrowth = 8, kFreeBytes = 1 << 20;
  tensor = OriginOf(tensor);
  if (tensor->Is("Const")) return ConstantOf(tensor);
  const bool varies = tensor->fed() || IsAnyPlaceholder(*tensor) || rw.effects().Of(*tensor) != Effect::kNone;
  if (varies || steps_left == 0) return std::nullopt;
  std::vector<Tensor> operands;
  int64_t bytes = 0;
  for (const Output& input : tensor->inputs()) {
    const std::optional<Tensor> operand = ValueOf(input, rw, steps_left - 1);
    if (!operand) return std::nullopt;
    bytes += operands.emplace_back(*operand).byte_size();
  }
  const auto results = rw.shapes().evaluator().Run(*tensor, operands, kFreeBytes + kMostGrowth * bytes);
  if (!results.ok() || static_cast<size_t>(tensor.port) >= results->size()) return std::nullopt;
  return (*results)[tensor.port];
}

// The constants that the initialiser gives to variables, by state key.
struct StartingValues {
  std::map<std::string, Tensor> values;
  std::map<std::string, int> assignments;  // Node ids, which hold in copies of the graph too.

  explicit StartingValues(Rewriter& rw) {
    const Graph& graph = rw.graph();
    const std::vector<Node*> initializers = ModelInitializers(graph);
    if (initializers.empty()) return;
    NodeMap<bool> behind = Ancestors(initializers);
    for (Node& node : graph) {
      const Node* variable = behind[node] ? VariableAssignedBy(node) : nullptr;
      if (!variable || node.listed() || node.HasDataReaders()) continue;
      if (rw.conditions().IsConditional({node, kControlPort})) continue;
      const std::optional<Tensor> value = ValueOf(node.input(1), rw);
      if (!value) continue;
      values.emplace(*StateKeyOf(*variable), *value);
      assignments.emplace(*StateKeyOf(*variable), node.id());
    }
    // A function that opens a variable by name cannot be passed its value.
    for (const Function* function : graph.library().NeededBy(graph)) {
      for (const Node& node : *function->body().graph) {
        if (IsVariable(node)) values.erase(StateKeyOf(node).value_or(""));
      }
    }
  }

  FrozenVariables Freeze(Rewriter& rw, const StateKeys& unread) const {
    Graph& graph = rw.graph();
    for (const auto& [key, value] : values) {
      Node& assignment = *graph.FindById(assignments.at(key));
      for (Node* waiter : assignment.DetachControlReaders()) rw.InheritControls(*waiter, assignment);
      graph.Remove(assignment);
    }
    return FreezeVariables(rw, values, unread);
  }
};

void RemoveIdleInitializer(Rewriter& rw) {
  Interface& interface = rw.graph().interface();
  std::vector<std::string> kept;
  for (const std::string& name : interface.ListedNames(Interface::kInitializers)) {
    Node& node = *rw.graph().GetTensor(interface.CurrentName(name), "initialiser");
    if (!LoadsModel(&node) || rw.effects().UpTo(node) == Effect::kWrite) kept.push_back(name);
  }
  interface.Set(Interface::kInitializers, kept);
}

}  // namespace

bool FreezeSteadyVariables(Rewriter& rw, Remarks& remarks, absl::FunctionRef<void(Rewriter&)> drop_updates) {
  Graph& graph = rw.graph();
  rw.ForgetAnalyses();
  StartingValues steady(rw);
  // Freezing a copy shows which variables are updated. Those that must stay may hold back others, so it is repeated.
  UpdatedVariables updated;
  do {
    for (const std::string& key : updated.read) steady.values.erase(key);
    if (steady.values.empty()) return drop_updates(rw), false;
    Graph copy = graph;
    Rewriter trial(copy);
    const FrozenVariables frozen = steady.Freeze(trial, {});
    drop_updates(trial);
    RemoveUnneededNodes(copy);
    updated = ClassifyUpdatedVariables(copy, frozen);
  } while (!updated.read.empty());

  steady.Freeze(rw, updated.unread);
  drop_updates(rw);
  RemoveIdleInitializer(rw);
  RemoveUnneededNodes(graph);
  graph.library().KeepOnlyNeededBy(graph);
  rw.ForgetAnalyses();
  if (!updated.unread.empty()) {
    remarks.notes.push_back(absl::StrCat("the updates of ", NamesOfState(updated.unread),
                                         " are dropped, because no output depends on them"));
  }
  return true;
}

void RemarkOnState(Graph& graph, Remarks& remarks) {
  Rewriter rw(graph);
  StateKeys state;
  for (const auto& [key, assignment] : StartingValues(rw).assignments) state.insert(key);
  if (state.empty()) return;
  remarks.notes.push_back(absl::StrCat(
      "the model updates ", NamesOfState(state), " as it runs, so ",
      state.size() == 1 ? "that stays a variable" : "those stay variables",
      ". If only training needs that, start the transforms with freeze_inputs(name=..., value=false) for a training "
      "flag, or with drop_training_updates or strip_pruning_vars"));
}

StateKeys VariablesNeverSet(const Graph& original) {
  if (!original.pool().MayUseAnyOp({"Variable", "VariableV2", "VarHandleOp"})) return {};
  Graph graph = original;
  Rewriter rw(graph);
  NodeMap<bool> needed = Ancestors(graph.interface().Nodes(Interface::kOutputs),
                                   [](const Node& node) { return node.roles().must_be_fed; });
  // Any value will do to see who updates a variable.
  std::map<std::string, Tensor> values;
  StateKeys unset;
  for (const Node& node : graph) {
    if (!needed[node] || node.fed() || !IsVariable(node)) continue;
    const std::string key = StateKeyOf(node).value_or("");
    values.emplace(key, Tensor::Scalar(0));
    unset.insert(key);
  }
  RemoveUnneededNodes(graph);
  const UpdatedVariables updated = ClassifyUpdatedVariables(graph, FreezeVariables(rw, values));
  for (const StateKeys& keys : {updated.read, updated.unread}) {
    for (const std::string& key : keys) unset.erase(key);
  }
  return unset;
}

}  // namespace graph_transforms
