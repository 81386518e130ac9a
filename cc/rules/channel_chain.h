// Recognises runs of nodes that amount to x * scale + offset, with one scale and offset for each channel.
#pragma once

#include <optional>
#include <vector>

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// Where a tensor's channels are.
struct ChannelAxis {
  DataType dtype;
  int rank;
  int axis;
  int64_t count;
};

// One node of a chain. A node that only passes values on or rearranges them has neither scale nor offset.
struct Link {
  Node* node;
  int slot;                    // Of the input that comes down the chain.
  std::vector<double> scale;   // Empty, or one value for each channel.
  std::vector<double> offset;  // Likewise; added after scaling.
  bool per_channel = false;    // Whether an operand has a value for each channel, and not one for all.

  bool is_arithmetic() const { return !scale.empty() || !offset.empty(); }
};

// Larger constants are masks, or round a value by being added and taken away again.
inline constexpr double kLargestModerate = 1e4;

// Whether (x + first) + second means more than x + (first + second). Besides rounding by a huge term, there is
// (x - 1) + 1e-10, whose small term guards against a zero and would be lost in the sum.
bool MustStayApart(const std::vector<double>& first, const std::vector<double>& second);

bool IsBatchNorm(const Node& node);

// The link that `node` forms when its input `slot` has these channels, if it is per-channel arithmetic on constants.
std::optional<Link> ArithmeticLink(Rewriter& rw, Node& node, int slot, const ChannelAxis& channels);

// Follows the result of `start` for as long as each node is the only reader of the last. Ends on arithmetic.
std::vector<Link> FollowChain(Rewriter& rw, Node& start, ChannelAxis channels, bool through_batch_norms);

}  // namespace graph_transforms
