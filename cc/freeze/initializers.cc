#include "cc/freeze/initializers.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "cc/freeze/variables.h"
#include "cc/graph/order.h"

namespace graph_transforms {
namespace {

bool FillsTable(const Node& node) { return absl::StartsWith(node.op(), "InitializeTable") || ImportsTable(node); }
bool InsertsIntoTable(const Node& node) { return node.IsAnyOf({"LookupTableInsert", "LookupTableInsertV2"}); }

// Most graphs have no table, and their functions need not be decoded.
bool MayHaveTables(const Graph& graph) {
  const auto mentions_table = [](const auto& function) {
    return absl::StrContains(function->encoded().view(), "Table");
  };
  const auto& functions = graph.library().functions();
  return graph.pool().MayUseAnyOp({"InitializeTable", "InitializeTableV2", "InitializeTableFromTextFile",
                                   "InitializeTableFromTextFileV2", "InitializeTableFromDataset", "LookupTableImport",
                                   "LookupTableImportV2", "LookupTableInsert", "LookupTableInsertV2"}) ||
         std::any_of(functions.begin(), functions.end(), mentions_table);
}

bool MayHaveVariables(const Graph& graph) { return graph.pool().MayUseAnyOp({"Assign", "AssignVariableOp"}); }

class Finder {
 public:
  explicit Finder(Graph& graph)
      : graph_(graph),
        conditions_(graph),
        needed_(Ancestors(graph.interface().Nodes(Interface::kOutputs),
                          [](const Node& node) { return node.roles().must_be_fed; })),
        used_(StateUsedBy(graph, needed_)) {
    if (used_.empty()) return;
    for (Node* node : TopologicalOrder(graph)) {
      bool waits = IsPlaceholder(*node) || node->Is("RestoreV2");
      for (const auto& edges : {node->inputs(), node->controls()}) {
        for (const Output& edge : edges) waits |= needs_feeding_[*edge];
      }
      needs_feeding_[*node] = waits;
      if (IsCandidate(*node)) candidates_.push_back(node);
    }
  }

  void Ignore(const StateKeys& keys) {
    for (const std::string& key : keys) used_.erase(key);
  }
  bool has_state_to_set() const { return !used_.empty(); }

  // Returns whether the graph has any. It has several if it was put together from several models.
  bool ListMarkedInitializers() {
    std::vector<Node*> marked;
    std::copy_if(candidates_.begin(), candidates_.end(), std::back_inserter(marked), LoadsModel);
    for (const Node* node : marked) List(*node);
    NodeMap<bool> behind = Ancestors(marked);
    Ignore(StateUsedBy(graph_, behind));
    return !marked.empty();
  }

  // Lists the nodes of this kind, or that call one, which touch state in use that nothing listed so far sets.
  void ListWriters(absl::FunctionRef<bool(const Node&)> is_of_kind, bool by_group) {
    const StateKeys unset = used_;
    for (Node* node : candidates_) {
      if (!IsOrCalls(*node, is_of_kind)) continue;
      const StateKeys touched = StateTouchedBy(*node);
      if (!Overlap(touched, unset)) continue;
      Ignore(touched);
      Node& runner = OutsideBranches(*node);
      List(by_group ? GroupOf(runner) : runner);
    }
  }

  void ListFilePaths() {
    Interface& interface = graph_.interface();
    NodeMap<bool> behind = Ancestors(interface.Nodes(Interface::kInitializers));
    for (const Node* node : candidates_) {
      const bool is_path = node->Is("PlaceholderWithDefault") && node->attr("dtype").type() == tensorflow::DT_STRING;
      if (behind[*node] && is_path) interface.Add(Interface::kAssetPaths, node->name());
    }
  }

 private:
  // A node that waits for the caller's data or for a checkpoint is no initialiser.
  bool IsCandidate(const Node& node) { return !needed_[node] && !needs_feeding_[node]; }

  bool IsOrCalls(const Node& node, absl::FunctionRef<bool(const Node&)> is_of_kind) const {
    bool found = is_of_kind(node);
    const auto search = [&](const Function& function) {
      for (const Node& inner : *function.body().graph) found |= is_of_kind(inner);
    };
    graph_.library().ForEachReferenced(node, [&](const Function& function) {
      search(function);
      for (const Function* nested : graph_.library().NeededBy(*function.body().graph)) search(*nested);
    });
    return found;
  }

  // A node inside a v1 branch or loop is run through the first one after it that is outside.
  Node& OutsideBranches(Node& start) {
    NodeMap<bool> seen;
    std::vector<Node*> queue = {&start};
    for (size_t i = 0; i < queue.size(); ++i) {
      Node& node = *queue[i];
      if (!conditions_.IsConditional(OutputCount(node) == 0 ? Output(node, kControlPort) : Output(node))) return node;
      for (const Use& use : node.uses()) {
        if (IsCandidate(*use.reader) && !std::exchange(seen[*use.reader], true)) queue.push_back(use.reader);
      }
    }
    return start;
  }

  // The unread NoOp, such as init_all_tables, that runs the node; or else the node itself.
  Node& GroupOf(Node& node) {
    const auto leads_on = [&](const Use& use) {
      return use.reader->IsAnyOf({"NoOp", "Identity"}) && IsCandidate(*use.reader);
    };
    for (Node* group = &node;;) {
      const auto above = std::find_if(group->uses().begin(), group->uses().end(), leads_on);
      if (above == group->uses().end()) return group->uses().empty() && group->Is("NoOp") ? *group : node;
      group = above->reader;
    }
  }

  void List(const Node& node) {
    if (!std::exchange(listed_[node], true)) graph_.interface().Add(Interface::kInitializers, node.name());
  }

  Graph& graph_;
  Conditions conditions_;
  NodeMap<bool> needed_, needs_feeding_, listed_;
  StateKeys used_;
  std::vector<Node*> candidates_;
};

}  // namespace

void ListTableInitializers(Graph& graph) {
  if (!MayHaveTables(graph) && !MayHaveVariables(graph)) return;
  Finder finder(graph);
  const bool was_frozen_here = finder.ListMarkedInitializers();
  finder.ListWriters(FillsTable, /*by_group=*/true);
  if (!was_frozen_here) finder.ListWriters(InsertsIntoTable, /*by_group=*/true);
  finder.ListFilePaths();
}

void ListStateInitializers(Graph& graph, const StateKeys& saved) {
  if (!MayHaveVariables(graph)) return;
  const std::vector<Node*> listed = graph.interface().Nodes(Interface::kInitializers);
  if (std::any_of(listed.begin(), listed.end(), LoadsModel)) return;
  // TensorFlow calls a variable's initialiser <variable>/Assign.
  const auto initializes = [](const Node& node) {
    const Node* variable = VariableAssignedBy(node);
    return variable && node.name() == absl::StrCat(variable->name(), "/Assign");
  };
  Finder finder(graph);
  finder.Ignore(saved);
  if (finder.has_state_to_set()) finder.Ignore(VariablesNeverSet(graph));
  finder.ListWriters(initializes, /*by_group=*/false);
}

void RequireWeights(const Graph& graph) {
  const StateKeys unset = VariablesNeverSet(graph);
  if (unset.empty()) return;
  throw Invalid("the graph is not frozen: it holds no weights for ", unset.size() == 1 ? "variable " : "variables ",
                NamesOfState(unset), ". Name the checkpoint that has them with --input_checkpoint=PREFIX");
}

}  // namespace graph_transforms
