// Where the structure of a graph shows, without running it, that eight bits will not do.
#pragma once

#include "cc/graph/graph.h"

namespace graph_transforms {

// The nodes whose smallest values matter most, because a logarithm, root or division follows: a variance, say, or
// the filter bank of a log spectrum, with its weights.
NodeMap<bool> NodesThatNeedSmallValues(const Graph& graph);
inline constexpr std::string_view kNeedsSmallValues = "a logarithm, root or division would magnify its rounding";

class Sensitivity {
 public:
  explicit Sensitivity(const Graph& graph);

  // Why the node must compute in float, if it must.
  std::optional<std::string_view> WhyFloat(const Node& node);

 private:
  NodeMap<bool> needs_small_values_;
  // An attention mask is made of infinities or huge numbers, beside which all else rounds to zero.
  NodeMap<bool> may_hold_mask_;
};

}  // namespace graph_transforms
