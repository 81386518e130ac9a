#include "cc/transforms/pruning/argument_uses.h"

#include "cc/freeze/state.h"
#include "cc/graph/order.h"
#include "cc/rewrite/call_site.h"

namespace graph_transforms {
namespace {

constexpr int kDeepestNesting = 4;

using Uses = std::map<int, ArgumentUse>;

// The same for any node.
Uses UsesOfInputs(const Library& library, Node& node, int depth) {
  if (node.Is("Identity")) return {};
  if (node.Is("Mul") && node.input_count() == 2) return {{0, {1, node.name()}}, {1, {0, node.name()}}};
  const std::optional<CallSite> site = CallSite::Of(node);
  if (site && site->kind() != CallSite::kCall) return ArgumentUses(library, node, depth + 1);
  Uses uses;
  for (int slot = 0; slot < node.input_count(); ++slot) uses[slot].other_uses = true;
  return uses;
}

void AddUsesIn(const Library& library, const FunctionBody& body, int first_slot, bool is_loop_body, int depth,
               Uses& uses) {
  NodeMap<std::optional<int>> slots;
  for (size_t i = 0; i < body.arguments.size(); ++i) slots[*body.arguments[i]] = first_slot + i;
  const auto slot_of = [&](Output output) { return slots[*OriginOf(output, Behind::kControlFlow)]; };
  const std::vector<Node*> nodes = TopologicalOrder(*body.graph);

  // A loop hands its invariant inputs back unchanged, which is no use of them.
  NodeMap<bool> hands_back;
  for (size_t i = 0; is_loop_body && i < body.results.size(); ++i) {
    hands_back[*body.results[i]] = slot_of(body.results[i]->input(0)) == static_cast<int>(i);
    uses[i].other_uses |= !hands_back[*body.results[i]];
  }
  for (Node* node : nodes) {
    if (hands_back[*node]) continue;
    for (const auto& [input, inner] : UsesOfInputs(library, *node, depth)) {
      const std::optional<int> slot = slot_of(node->input(input));
      if (!slot || (!inner.other_uses && inner.partner < 0)) continue;
      const std::optional<int> partner = inner.other_uses ? std::nullopt : slot_of(node->input(inner.partner));
      ArgumentUse& use = uses[*slot];
      const bool other_uses = use.other_uses || !partner || (use.partner >= 0 && use.partner != *partner);
      use = {partner.value_or(-1), inner.product, other_uses};
    }
  }
}

}  // namespace

Uses ArgumentUses(const Library& library, Node& node, int depth) {
  const CallSite site = *CallSite::Of(node);
  Uses uses;
  bool opaque = node.listed() || depth > kDeepestNesting;
  library.ForEachReferenced(node, [&](const Function& function) {
    opaque |= !function.body().problem.empty();
    const bool is_loop_body = site.is_loop() && function.name() == site.functions()[CallSite::kBody].name();
    if (!opaque) AddUsesIn(library, function.body(), site.first_argument(), is_loop_body, depth, uses);
  });
  for (int port : site.is_loop() ? node.ReadPorts() : std::vector<int>{0}) uses[port].other_uses = true;
  for (int slot = 0; opaque && slot < node.input_count(); ++slot) uses[slot].other_uses = true;
  return uses;
}

}  // namespace graph_transforms
