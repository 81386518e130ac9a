#include "cc/inspect/stats.h"

namespace graph_transforms {

Stats Stats::Of(const Graph& graph, int64_t bytes) {
  absl::flat_hash_map<const Op*, int64_t> counts;
  for (const Node& node : graph) ++counts[&node.op_info()];
  Stats stats{static_cast<int64_t>(graph.size()), bytes, {}};
  for (const auto& [op, count] : counts) stats.ops.emplace(op->name(), count);
  return stats;
}

}  // namespace graph_transforms
