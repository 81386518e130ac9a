#include "cc/passes/training.h"

#include <algorithm>

#include "cc/rewrite/matcher.h"

namespace graph_transforms {
namespace {

bool IsDropoutNoise(const Node& node, int hops_left = 4) {
  return std::any_of(node.uses().begin(), node.uses().end(), [&](const Use& use) {
    if (use.is_control()) return false;
    if (use.reader->IsAnyOf({"Floor", "GreaterEqual"})) return true;
    return hops_left > 0 && use.reader->IsAnyOf({"Mul", "Add", "AddV2"}) && IsDropoutNoise(*use.reader, hops_left - 1);
  });
}

bool UsesBatchStatistics(const Node& node) {
  if (IsFusedBatchNorm(node)) {
    // Keras 2 spells layer normalisation this way, with each example reshaped into a channel.
    const bool normalizes_layer = node.attr("data_format").s() == "NCHW" && node.input(0)->Is("Reshape");
    return node.attr("is_training").b() && !normalizes_layer;
  }
  // A variance over the batch axis, which then normalises something.
  const auto mean = m::OneOf(m::Op("Mean"), m::Op("StopGradient"));
  const auto squares =
      m::OneOf(m::Op("SquaredDifference", m::Any(), mean), m::Op("Square", m::Op("Sub", m::Any(), mean)));
  if (!node.Is("Mean") || !MatchOperand(node.input(0), squares)) return false;
  const std::vector<int64_t> axes = ConstantInts(node.input(1));
  return std::count(axes.begin(), axes.end(), 0) > 0;
}

std::string HowToSwitchOff(const Graph& graph) {
  for (const Node& node : graph) {
    if (IsAnyPlaceholder(node) && node.attr("dtype").type() == tensorflow::DT_BOOL) {
      const bool has_default = node.Is("PlaceholderWithDefault");
      return absl::StrCat(has_default ? "An input with a default may decide that. " : "", "If '", node.name(),
                          "' is the training flag, put freeze_inputs(name=", node.name(),
                          ", value=false) first in the transforms; otherwise export the model with training=False.");
    }
  }
  return "If an input controls it, put freeze_inputs(name=..., value=...) first in the transforms; otherwise export "
         "the model with training=False.";
}

}  // namespace

std::vector<std::string> WarningsAboutTrainingMode(const Graph& graph) {
  std::vector<const Graph*> graphs = {&graph};
  for (const Function* function : graph.library().NeededBy(graph)) {
    if (function->body().problem.empty()) graphs.push_back(function->body().graph.get());
  }
  std::vector<std::string> warnings;
  const auto warn = [&](std::string_view what, absl::FunctionRef<bool(const Node&)> matches) {
    std::vector<std::string_view> names;
    for (const Graph* part : graphs) {
      for (const Node& node : *part) {
        if (matches(node)) names.push_back(node.name());
      }
    }
    if (names.empty()) return;
    const std::string others = names.size() > 1 ? absl::StrCat(" and ", names.size() - 1, " more") : "";
    warnings.push_back(absl::StrCat(what, " at '", names[0], "'", others, ". ", HowToSwitchOff(graph)));
  };
  warn("dropout is still live", [](const Node& node) { return IsUniformNoise(node) && IsDropoutNoise(node); });
  warn("batch norm is still in training mode", UsesBatchStatistics);
  return warnings;
}

}  // namespace graph_transforms
