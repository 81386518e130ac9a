#include "cc/rules/channel_chain.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "cc/rewrite/op_kinds.h"

namespace graph_transforms {
namespace {

bool IsBinaryArithmetic(const Node& node) { return node.IsAnyOf({"Mul", "RealDiv", "Sub", "Add", "AddV2"}); }
bool IsArithmetic(const Node& node) { return IsBinaryArithmetic(node) || node.Is("BiasAdd") || IsBatchNorm(node); }
bool Rearranges(const Node& node) { return node.IsAnyOf({"Identity", "BatchToSpaceND", "Squeeze", "Reshape"}); }

// The axis that BiasAdd or a batch norm works along.
int AxisOf(const Node& node, int rank) { return absl::StartsWith(node.attr("data_format").s(), "NC") ? 1 : rank - 1; }

bool BroadcastsAlongChannels(const Dims& dims, const ChannelAxis& channels) {
  const int missing = channels.rank - static_cast<int>(dims.size());
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] != 1 && (missing + static_cast<int>(i) != channels.axis || dims[i] != channels.count)) return false;
  }
  return missing >= 0;
}

std::optional<Link> BinaryLink(Rewriter& rw, Node& node, int slot, const ChannelAxis& channels) {
  const std::optional<Tensor> operand = ConstantOf(node.input(1 - slot));
  if (!operand || operand->dtype() != channels.dtype || (slot == 1 && node.IsAnyOf({"RealDiv", "BiasAdd"})))
    return std::nullopt;
  const bool fits = node.Is("BiasAdd")
                        ? operand->dims() == Dims{channels.count} && AxisOf(node, channels.rank) == channels.axis
                        : BroadcastsAlongChannels(operand->dims(), channels);
  if (!fits) {
    rw.Decline(node, "its operand of shape ", ShapeString(operand->dims()), " is not per channel");
    return std::nullopt;
  }
  std::vector<double> values = operand->Floats();
  Link link{&node, slot, {}, {}, operand->size() > 1 || node.Is("BiasAdd")};
  values.resize(channels.count, +values.front());
  for (double& value : values) {
    if (node.Is("RealDiv")) value = 1 / value;
    if (node.Is("Sub") && slot == 0) value = -value;
  }
  (node.IsAnyOf({"Mul", "RealDiv"}) ? link.scale : link.offset) = std::move(values);
  if (node.Is("Sub") && slot == 1) link.scale.assign(channels.count, -1);
  return link;
}

std::optional<Link> BatchNormLink(Rewriter& rw, Node& node, const ChannelAxis& channels) {
  const auto decline = [&](const auto&... why) { return rw.Decline(node, why...), std::nullopt; };
  const bool fused = IsFusedBatchNorm(node);
  if (fused && node.attr("is_training").b())
    return decline("it is in training mode, so it uses each batch's statistics");
  if (node.UsesHigherPort()) return decline("its statistics are read");
  if (AxisOf(node, channels.rank) != channels.axis)
    return decline("it normalises another axis than the layer's channels");

  std::vector<double> operands[4];
  for (int i = 0; i < 4; ++i) {
    const std::optional<Tensor> operand = ConstantOf(node.input(i + 1));
    if (!operand || !IsFloat(operand->dtype())) {
      return decline("its operand '", node.input(i + 1)->name(), "' is not a constant; run fold_constants first");
    }
    if (operand->rank() != 1 || (i > 0 && operand->size() != static_cast<int64_t>(operands[0].size()))) {
      throw Invalid("the operands of batch norm '", node.name(), "' are not vectors of one length");
    }
    operands[i] = operand->Floats();
  }
  if (static_cast<int64_t>(operands[0].size()) != channels.count) return decline("its operands are not per channel");

  const auto &gamma = operands[fused ? 0 : 3], &beta = operands[fused ? 1 : 2];
  const auto &mean = operands[fused ? 2 : 0], &variance = operands[fused ? 3 : 1];
  const double epsilon = node.attr(fused ? "epsilon" : "variance_epsilon").f();
  const bool scaled = fused || node.attr("scale_after_normalization").b();
  Link link{&node, 0, {}, {}, true};
  for (int64_t c = 0; c < channels.count; ++c) {
    link.scale.push_back((scaled ? gamma[c] : 1) / std::sqrt(variance[c] + epsilon));
    link.offset.push_back(beta[c] - mean[c] * link.scale.back());
  }
  return link;
}

// Row-major order keeps an element's channel wherever an axis of the same size has as many elements after it.
bool FollowReshape(Shapes& shapes, Node& node, ChannelAxis& channels) {
  const PartialShape before = shapes.Of(node.input(0)), after = shapes.Of(node);
  int64_t stride = 1;
  if (channels.axis + 1 < channels.rank) {
    if (!before || static_cast<int>(before->size()) != channels.rank) return false;
    stride = ElementCount(absl::MakeConstSpan(*before).subspan(channels.axis + 1));
  }
  for (int axis = after ? after->size() : 0; stride > 0 && axis-- > 0;) {
    if ((*after)[axis] == channels.count && ElementCount(absl::MakeConstSpan(*after).subspan(axis + 1)) == stride) {
      channels.rank = after->size();
      channels.axis = axis;
      return true;
    }
  }
  return false;
}

bool FollowSqueeze(const Node& node, ChannelAxis& channels) {
  const ChannelAxis before = channels;
  const auto& listed = node.attr("squeeze_dims").list().i();
  for (int axis = 0; axis < before.rank; ++axis) {
    if (std::none_of(listed.begin(), listed.end(), [&](int64_t i) { return i == axis || i == axis - before.rank; }))
      continue;
    if (axis == before.axis) return false;
    --channels.rank;
    channels.axis -= axis < before.axis;
  }
  return true;
}

// Moves `channels` to where they are after the node, or returns false if they are no longer an axis of their own.
bool FollowRearrangement(Shapes& shapes, Node& node, ChannelAxis& channels) {
  if (node.Is("Identity")) return true;
  if (node.Is("BatchToSpaceND")) {
    const int spatial_axes = ConstantInts(node.input(1)).size();
    return spatial_axes > 0 && channels.axis > spatial_axes;
  }
  if (node.Is("Squeeze") && node.attr("squeeze_dims").list().i_size() > 0) return FollowSqueeze(node, channels);
  return FollowReshape(shapes, node, channels);
}

// As SoleDataUse, but readers that only measure the tensor do not count: scaling leaves its shape alone.
std::optional<Use> SoleValueUse(const Node& node) {
  std::optional<Use> found;
  for (const Use& use : node.uses()) {
    if (use.is_control() || IsMeasuring(*use.reader)) continue;
    if (found || use.port != 0) return std::nullopt;
    found = use;
  }
  return found;
}

// Shapes cost time and may load the kernels, so look for a reason to ask first.
bool LeadsToArithmetic(const Node* node) {
  constexpr int kMostHops = 16;
  for (int hop = 0; hop < kMostHops && Rearranges(*node); ++hop) {
    const std::optional<Use> use = SoleValueUse(*node);
    if (!use) return false;
    node = use->reader;
  }
  const auto is_constant = [](const Output& edge) { return ConstantOf(edge).has_value(); };
  return IsArithmetic(*node) && std::any_of(node->inputs().begin(), node->inputs().end(), is_constant);
}

}  // namespace

bool MustStayApart(const std::vector<double>& first, const std::vector<double>& second) {
  double largest = 0;
  for (double term : first) largest = std::max(largest, std::abs(term));
  return std::any_of(second.begin(), second.end(), [&](double term) {
    const double size = std::abs(term);
    return size > 0 && largest > 0 && (std::max(size, largest) > kLargestModerate || size < largest / kLargestModerate);
  });
}

bool IsBatchNorm(const Node& node) { return IsFusedBatchNorm(node) || node.Is("BatchNormWithGlobalNormalization"); }

std::optional<Link> ArithmeticLink(Rewriter& rw, Node& node, int slot, const ChannelAxis& channels) {
  if (!IsArithmetic(node) || slot > (IsBatchNorm(node) ? 0 : 1)) return std::nullopt;
  std::optional<Link> link =
      IsBatchNorm(node) ? BatchNormLink(rw, node, channels) : BinaryLink(rw, node, slot, channels);
  const auto finite = [](const std::vector<double>& values) {
    return std::all_of(values.begin(), values.end(), [](double value) { return std::isfinite(value); });
  };
  if (!link || (finite(link->scale) && finite(link->offset))) return link;
  rw.Decline(node, "it scales or shifts by a value that is not finite");
  return std::nullopt;
}

std::vector<Link> FollowChain(Rewriter& rw, Node& start, ChannelAxis channels, bool through_batch_norms) {
  const auto is_candidate = [&](const Node& node) { return through_batch_norms || !IsBatchNorm(node); };
  std::vector<Link> chain;
  for (Node* last = &start;; last = chain.back().node) {
    const std::optional<Use> use = SoleValueUse(*last);
    if (!use || last->listed()) {
      for (const Use& other : last->uses()) {
        const Node& reader = *other.reader;
        const bool scales = IsBatchNorm(reader) || (reader.Is("Mul") && LeadsToArithmetic(&reader));
        if (other.port != 0 || !scales || !is_candidate(reader)) continue;
        rw.Decline(reader, "the unscaled result of '", last->name(), "' is still needed");
      }
      break;
    }
    Node& node = *use->reader;
    if (node.fed() || !is_candidate(node)) break;
    if (Rearranges(node)) {
      if (use->slot != 0 || (!node.Is("Identity") && !LeadsToArithmetic(&node))) break;
      if (!FollowRearrangement(rw.shapes(), node, channels)) {
        rw.Decline(node, "it is not known to keep the channels of '", start.name(), "' apart");
        break;
      }
      chain.push_back({&node, 0, {}, {}});
    } else if (node.Is("Cast")) {
      const std::optional<Use> next = SoleValueUse(node);
      if (next && (IsBatchNorm(*next->reader) || LeadsToArithmetic(next->reader))) {
        rw.Decline(*next->reader, "it computes in another type than '", start.name(),
                   "', so folding would lose precision");
      }
      break;
    } else if (std::optional<Link> link = ArithmeticLink(rw, node, use->slot, channels)) {
      // A trained offset for each channel may be of any size, and means nothing by it.
      const auto clashes = [&](const Link& earlier) { return MustStayApart(earlier.offset, link->offset); };
      if (!link->per_channel && std::any_of(chain.begin(), chain.end(), clashes)) {
        rw.Decline(node, "its term and an earlier one are so far apart in size that their order matters");
        break;
      }
      chain.push_back(std::move(*link));
    } else {
      break;
    }
  }
  while (!chain.empty() && !chain.back().is_arithmetic()) chain.pop_back();
  return chain;
}

}  // namespace graph_transforms
