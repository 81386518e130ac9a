#include "cc/inspect/largest_weights.h"

#include <algorithm>

namespace graph_transforms {

std::vector<Weight> LargestWeights(const Graph& graph) {
  constexpr size_t kMost = 10;
  std::vector<std::pair<int64_t, const Node*>> constants;
  for (const Node& node : graph) {
    if (node.Is("Const")) constants.emplace_back(node.stored_bytes(), &node);
  }
  const auto end = constants.begin() + std::min(kMost, constants.size());
  std::partial_sort(constants.begin(), end, constants.end(), [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first > b.first : a.second->name() < b.second->name();
  });
  constants.erase(end, constants.end());

  std::vector<Weight> weights;
  for (const auto& [bytes, node] : constants) {
    const auto& value = node->attr("value").tensor();
    weights.push_back(
        {std::string(node->name()), value.dtype(), ShapeOf(value.tensor_shape()).value_or(Dims()), bytes});
  }
  return weights;
}

}  // namespace graph_transforms
