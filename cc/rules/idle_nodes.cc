// Nodes and edges that do nothing for inference.
#include <algorithm>

#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

void RemoveIdleControls(Node& node, Rewriter& rw) {
  rw.RemoveControls(node, [&](Node& source) { return rw.effects().UpTo(source) <= Effect::kDebug; });
}

void RemoveDebugOp(Node& node, Rewriter& rw) {
  if (rw.effects().Of(node) == Effect::kWrite) return;
  if (!node.IsAnyOf({"Assert", "PrintV2"})) return rw.Replace(node, node.input(0));
  if (!node.listed()) rw.Dissolve(node);
}

// Whether each reader of an IdentityN may do without waiting for its other inputs.
bool InputsAreIndependent(const Node& node, Rewriter& rw) {
  return std::all_of(node.inputs().begin(), node.inputs().end(), [&](const Output& input) {
    return rw.effects().UpTo(*input) == Effect::kNone && rw.conditions().Of(input) == rw.conditions().Of(node.input(0));
  });
}

void RemoveIdentity(Node& node, Rewriter& rw) {
  Node& source = *node.input(0);
  // Converters recognise a v1 loop's body by the Identity after its Switch.
  if (IsSwitch(source) || (node.Is("IdentityN") && !InputsAreIndependent(node, rw))) return;
  rw.Bypass(node);
  // One that stays because it is an output can still hand its name to its source.
  if (node.removed() || !node.Is("Identity")) return;
  const bool may_be_renamed = OutputCount(source) == 1 && !IsControlFlow(source) && !IsAnyPlaceholder(source) &&
                              rw.effects().Of(source) == Effect::kNone;
  if (node.listed() && may_be_renamed && IsPrivateTo(source, node)) rw.MergeIntoSource(node);
}

void RemoveMetShapeCheck(Node& node, Rewriter& rw) {
  const PartialShape before = rw.shapes().Of(node.input(0));
  if (before && before == rw.shapes().Of(node)) rw.Replace(node, node.input(0));
}

}  // namespace

Rules IdleNodeRules() {
  return {
      {"remove_idle_controls", {}, "Removes control edges that order no side effect.", RemoveIdleControls},
      {"remove_debug_ops",
       {"Assert", "PrintV2", "Print", "CheckNumerics", "CheckNumericsV2", "DebugIdentity", "DebugIdentityV2",
        "DebugIdentityV3", "StopGradient", "PreventGradient", "Snapshot"},
       "Removes assertions, numeric checks, prints to the terminal, and ops that only affect gradients.",
       RemoveDebugOp},
      {"remove_identities", {"Identity", "IdentityN"}, "Removes Identity nodes.", RemoveIdentity},
      {"remove_met_shape_checks",
       {"EnsureShape"},
       "Removes an EnsureShape whose input is known to have that shape.",
       RemoveMetShapeCheck},
  };
}

}  // namespace graph_transforms
