#include "cc/freeze/state.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"

namespace graph_transforms {
namespace {

// The state that the nodes stand for, or open in the functions that they call.
StateKeys KeysAmong(std::vector<const Node*> pending, const Library& library) {
  StateKeys keys;
  absl::flat_hash_set<const Function*> seen;
  while (!pending.empty()) {
    const Node& node = *pending.back();
    pending.pop_back();
    if (const std::optional<std::string> key = StateKeyOf(node)) keys.insert(*key);
    library.ForEachReferenced(node, [&](const Function& function) {
      if (!seen.insert(&function).second) return;
      for (const Node& inner : *function.body().graph) pending.push_back(&inner);
    });
  }
  return keys;
}

}  // namespace

std::optional<std::string> StateKeyOf(const Node& node) {
  const AttrValue& shared_name = node.attr("shared_name");
  // Other ops with inputs and a shared name, such as batching ones, use it for themselves.
  const bool makes_state = node.inputs().empty() || node.IsAnyOf({"MutableDenseHashTable", "MutableDenseHashTableV2"});
  if (!makes_state || !shared_name.has_s()) return std::nullopt;
  return absl::StrCat(node.attr("container").s(), ":", shared_name.s().empty() ? node.name() : shared_name.s());
}

std::string NamesOfState(const StateKeys& keys) {
  constexpr size_t kMostShown = 5;
  std::vector<std::string> names;
  for (const std::string& key : keys) {
    if (names.size() < kMostShown) names.push_back(absl::StrCat("'", key.substr(key.find(':') + 1), "'"));
  }
  const size_t others = keys.size() - names.size();
  return absl::StrCat(absl::StrJoin(names, ", "), others > 0 ? absl::StrCat(" and ", others, " more") : "");
}

StateKeys StateTouchedBy(const Node& node) {
  std::vector<const Node*> nodes = {&node};
  for (const Output& input : node.inputs()) nodes.push_back(OriginOf(input, Behind::kControlFlow).node);
  return KeysAmong(std::move(nodes), node.graph().library());
}

StateKeys StateUsedBy(const Graph& graph, NodeMap<bool>& nodes) {
  std::vector<const Node*> chosen;
  for (const Node& node : graph) {
    if (nodes[node]) chosen.push_back(&node);
  }
  return KeysAmong(std::move(chosen), graph.library());
}

bool Overlap(const StateKeys& few, const StateKeys& many) {
  return std::any_of(few.begin(), few.end(), [&](const std::string& key) { return many.count(key) > 0; });
}

Node* VariableAssignedBy(const Node& node) {
  Node* target = IsAssignment(node) ? OriginOf(node.input(0), Behind::kControlFlow).node : nullptr;
  return target && IsVariable(*target) && StateKeyOf(*target) ? target : nullptr;
}

std::optional<CheckpointEntry> RestoredTensors::EntryOf(Output output) {
  if (!output->Is("RestoreV2")) return std::nullopt;
  const auto [entry, added] = lists_.try_emplace(output.node);
  auto& [keys, slices] = entry->second;
  if (added) entry->second = {ConstantOf(output->input(1)), ConstantOf(output->input(2))};
  const size_t port = output.port;
  if (!keys || !slices || port >= keys->strings().size() || port >= slices->strings().size()) return std::nullopt;
  return CheckpointEntry{keys->strings()[port], slices->strings()[port]};
}

}  // namespace graph_transforms
