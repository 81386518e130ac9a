#include "cc/freeze/state.h"

namespace graph_transforms {

std::optional<std::string> StateKeyOf(const Node& node) {
  const AttrValue& shared_name = node.attr("shared_name");
  // Other ops with inputs and a shared name, such as batching ones, use it for themselves.
  const bool makes_state = node.inputs().empty() || node.IsAnyOf({"MutableDenseHashTable", "MutableDenseHashTableV2"});
  if (!makes_state || !shared_name.has_s()) return std::nullopt;
  return absl::StrCat(node.attr("container").s(), ":", shared_name.s().empty() ? node.name() : shared_name.s());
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
