#include "cc/passes/training.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "cc/rewrite/shapes.h"

namespace graph_transforms {
namespace {

bool IsScalar(Output output, double wanted) {
  return output->Is("Const") && output->attr(kValueAttr).tensor().tensor_shape().dim_size() == 0 &&
         ConstantFloat(output) == wanted;
}

// The operand of a two-operand node whose other operand is this scalar.
std::optional<Output> OperandBeside(const Node& node, double scalar, bool commutes) {
  if (IsScalar(node.input(1), scalar)) return node.input(0);
  if (commutes && IsScalar(node.input(0), scalar)) return node.input(1);
  return std::nullopt;
}

bool IsUniformNoise(const Node& node) {
  return node.Is("RandomUniform") || absl::StartsWith(node.op(), "StatelessRandomUniform");
}

// The noise behind floor(1 + noise) or noise >= 0: masks that keep everything, as noise lies in [0, 1).
Node* NoiseOfFullMask(Output mask) {
  if (mask->Is("Cast") && !mask->fed()) mask = mask->input(0);
  std::optional<Output> noise;
  if (mask->fed()) return nullptr;
  if (mask->Is("GreaterEqual")) noise = OperandBeside(*mask, 0, /*commutes=*/false);
  if (mask->Is("Floor") && mask->input(0)->IsAnyOf({"Add", "AddV2"}) && !mask->input(0)->fed()) {
    noise = OperandBeside(*mask->input(0), 1, /*commutes=*/true);
  }
  return noise && IsUniformNoise(**noise) && !(*noise)->fed() ? noise->node : nullptr;
}

bool HasShapeOf(Shapes& shapes, Node& noise, Output kept) {
  const Output shape = noise.input(0);
  if (shape->Is("Shape") && !shape->fed() && shape->input(0) == kept) return true;
  const PartialShape known = shapes.Of(kept);
  return known && ElementCount(*known) >= 0 && known == shapes.Of(noise);
}

// The operand that the node hands on unchanged, if there is one.
std::optional<Output> UnchangedOperand(Shapes& shapes, Node& node) {
  const auto if_masked = [&](int mask, int kept) -> std::optional<Output> {
    Node* noise = NoiseOfFullMask(node.input(mask));
    if (noise && HasShapeOf(shapes, *noise, node.input(kept))) return node.input(kept);
    return std::nullopt;
  };
  if (node.Is("SelectV2")) return IsScalar(node.input(2), 0) ? if_masked(0, 1) : std::nullopt;
  if (!node.Is("Mul")) return OperandBeside(node, node.Is("RealDiv"), node.IsAnyOf({"Add", "AddV2"}));
  if (const std::optional<Output> operand = OperandBeside(node, 1, /*commutes=*/true)) return operand;
  if (const std::optional<Output> operand = if_masked(1, 0)) return operand;
  return if_masked(0, 1);
}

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
  if (!node.Is("Mean") || !node.input(0)->Is("SquaredDifference")) return false;
  // A variance over the batch axis, which then normalises something.
  const std::vector<int64_t> axes = ConstantInts(node.input(1));
  const Output mean = node.input(0)->input(1);
  return std::count(axes.begin(), axes.end(), 0) > 0 && mean->IsAnyOf({"Mean", "StopGradient"});
}

std::string HowToSwitchOff(const Graph& graph) {
  for (const Node& node : graph) {
    if (IsAnyPlaceholder(node) && node.attr("dtype").type() == tensorflow::DT_BOOL) {
      return absl::StrCat("If '", node.name(), "' is the training flag, put freeze_inputs(name=", node.name(),
                          ", value=false) first in the transforms; otherwise export the model with training=False.");
    }
  }
  return "If an input controls it, put freeze_inputs(name=..., value=...) first in the transforms; otherwise export "
         "the model with training=False.";
}

}  // namespace

void RemoveIdleDropout(Rewriter& rw) {
  Shapes shapes(rw.graph());
  rw.Apply({"Mul", "RealDiv", "Add", "AddV2", "Sub", "SelectV2"}, [&](Node& node) {
    const std::optional<Output> operand = UnchangedOperand(shapes, node);
    if (!operand) return;
    const DataType dtype = node.attr("T").type();
    for (const Output& input : node.CopyInputs()) {
      if (input->Is("Const")) rw.InheritControls(node, *input);
    }
    rw.KeepInsideWith(node, node);
    rw.Become(node, "Identity", {*operand}).SetType("T", dtype);
    rw.Bypass(node);
  });
}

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
