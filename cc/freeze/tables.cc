#include "cc/freeze/tables.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "cc/freeze/state.h"
#include "cc/graph/order.h"

namespace graph_transforms {
namespace {

constexpr std::string_view kFillers[] = {
    "InitializeTable",   "InitializeTableV2",  "InitializeTableFromTextFile", "InitializeTableFromTextFileV2",
    "LookupTableImport", "LookupTableImportV2"};

bool FillsTable(const Node& node) { return std::count(std::begin(kFillers), std::end(kFillers), node.op()) > 0; }

// The unread NoOp, such as init_all_tables, that runs the node; or else the node itself.
Node* GroupOf(Node* node) {
  const auto is_group = [](const Use& use) { return use.reader->Is("NoOp"); };
  for (Node* group = node;;) {
    const auto above = std::find_if(group->uses().begin(), group->uses().end(), is_group);
    if (above == group->uses().end()) return group->uses().empty() ? group : node;
    group = (*above).reader;
  }
}

}  // namespace

void ListTableInitializers(Graph& graph) {
  if (!graph.pool().MayUseAnyOp(kFillers)) return;
  std::vector<Node*> outputs;
  for (Node& node : graph) {
    if (node.roles().fetched) outputs.push_back(&node);
  }
  NodeMap<bool> needed = Ancestors(outputs, [](const Node& node) { return node.roles().must_be_fed; });

  // A node that waits for the caller's data or for a checkpoint is no initialiser.
  absl::flat_hash_set<std::string> tables;
  NodeMap<bool> needs_feeding;
  const std::vector<Node*> order = TopologicalOrder(graph);
  for (const Node* node : order) {
    if (const std::optional<std::string> key = needed[*node] ? StateKeyOf(*node) : std::nullopt) tables.insert(*key);
    bool waits = IsPlaceholder(*node) || node->Is("RestoreV2");
    for (const auto& edges : {node->inputs(), node->controls()}) {
      for (const Output& edge : edges) waits |= needs_feeding[*edge];
    }
    needs_feeding[*node] = waits;
  }

  Interface& interface = graph.interface();
  NodeMap<bool> listed;
  for (Node* node : order) {
    if (!FillsTable(*node) || needed[*node] || needs_feeding[*node]) continue;
    if (!tables.contains(StateKeyOf(*OriginOf(node->input(0), Behind::kControlFlow)).value_or(""))) continue;
    Node* group = GroupOf(node);
    if (needs_feeding[*group]) group = node;
    if (!std::exchange(listed[*group], true)) interface.Add(Interface::kInitializers, group->name());
    const Output path = OriginOf(node->input(1), Behind::kControlFlow);
    if (path->Is("PlaceholderWithDefault")) interface.Add(Interface::kAssetPaths, path->name());
  }
}

}  // namespace graph_transforms
