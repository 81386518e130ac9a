#include "cc/rewrite/conditions.h"

#include <algorithm>
#include <iterator>

#include "cc/graph/origin.h"
#include "cc/graph/ports.h"

namespace graph_transforms {
namespace {

// Longer lists are replaced by one opaque term, which keeps the analysis linear.
constexpr size_t kMostTerms = 32;

// The Switch nodes of one conditional read its predicate through different Identity nodes.
Output PredicateOf(const Node& switch_node) { return OriginOf(switch_node.input(1)); }

// The Enter that starts the loop variable whose Merge this is.
const Node* EnterOf(const Node& merge) {
  const auto inputs = merge.inputs();
  if (!IsMerge(merge) || inputs.size() != 2) return nullptr;
  for (int i : {0, 1}) {
    if (IsEnter(*inputs[i]) && IsNextIteration(*inputs[1 - i])) return inputs[i].node;
  }
  return nullptr;
}

}  // namespace

Conditions::Id Conditions::Of(Output output) {
  if (!graph_.pool().MayUseAnyOp({"Switch", "Enter", "RefSwitch", "RefEnter", "_SwitchN"})) return kAlways;
  walk_.Visit(*output, [&](Node& node) {
    const Id id = Work(node);
    of_node_[node] = terms_[id]->size() > kMostTerms ? Intern({{node.id(), kControlPort, kOpaque}}) : id;
  });
  return OfKnown(output);
}

Conditions::Id Conditions::OfDataInputs(const Node& node) {
  Id id = kAlways;
  for (const Output& edge : node.inputs()) id = Both(id, Of(edge));
  return id;
}

Conditions::Id Conditions::OfKnown(Output output) {
  const Id id = of_node_[*output];
  if (output.port == kControlPort) return id;
  if (output->Is("_SwitchN")) return With(id, {output->id(), output.port + 1, kOpaque});
  if (!IsSwitch(*output)) return id;
  const Output predicate = PredicateOf(*output);
  return With(id, {predicate->id(), predicate.port, output.port == 0 ? kIfFalse : kIfTrue});
}

Conditions::Id Conditions::Work(const Node& node) {
  const Term own = {node.id(), 0, kOpaque};
  if (IsMerge(node)) return OfMerge(node);
  if (node.Is("ControlTrigger")) return Intern({own});
  Id id = kAlways;
  for (const Output& edge : node.inputs()) id = Both(id, OfKnown(edge));
  for (const Output& edge : node.controls()) id = Both(id, OfKnown(edge));
  if (IsExit(node)) return OfExit(node, id);
  // A loop variable's Enter reaches the first iteration alone, and NextIteration all the others.
  if (FeedsLoopVariable(node)) id = With(id, own);
  return IsEnter(node) ? With(id, FrameOf(node)) : id;
}

Conditions::Id Conditions::OfMerge(const Node& merge) {
  if (const Node* enter = EnterOf(merge)) return Without(of_node_[*enter], {enter->id(), 0, kOpaque});

  std::optional<Terms> common;
  Id any = kAlways;
  for (const Output& edge : merge.inputs()) {
    const Id id = OfKnown(edge);
    any = Both(any, id);
    if (!common) common = *terms_[id];
    const auto is_absent = [&](const Term& term) {
      return !std::binary_search(terms_[id]->begin(), terms_[id]->end(), term);
    };
    common->erase(std::remove_if(common->begin(), common->end(), is_absent), common->end());
  }
  const Id shared = Intern(common.value_or(Terms()));
  if (merge.input_count() == 2) {
    // The usual case: one input from each side of a predicate, so that exactly one arrives.
    Terms rest;
    std::set_difference(terms_[any]->begin(), terms_[any]->end(), common->begin(), common->end(),
                        std::back_inserter(rest));
    const bool sides = rest.size() == 2 && std::get<Kind>(rest[0]) == kIfFalse &&
                       rest[1] == Term(std::get<0>(rest[0]), std::get<1>(rest[0]), kIfTrue);
    if (sides && OfKnown(merge.input(0)) != any && OfKnown(merge.input(1)) != any) return shared;
  }
  return With(shared, {merge.id(), 0, kOpaque});
}

Conditions::Id Conditions::OfExit(const Node& exit, Id inside) {
  const Output source = exit.input(0);
  const Node* enter = IsSwitch(*source) && source.port == 0 ? EnterOf(*source->input(0)) : nullptr;
  if (!enter) return Intern({{exit.id(), 0, kOpaque}});
  const Output predicate = PredicateOf(*source);
  return Without(Without(inside, FrameOf(*enter)), {predicate->id(), predicate.port, kIfFalse});
}

Conditions::Term Conditions::FrameOf(const Node& enter) {
  return {frames_.emplace(enter.attr("frame_name").s(), frames_.size()).first->second, 0, kInFrame};
}

Conditions::Id Conditions::Both(Id a, Id b) {
  if (a == b || b == kAlways) return a;
  if (a == kAlways) return b;
  Terms terms;
  std::set_union(terms_[a]->begin(), terms_[a]->end(), terms_[b]->begin(), terms_[b]->end(), std::back_inserter(terms));
  return Intern(std::move(terms));
}

bool Conditions::Implies(Id given, Id wanted) const {
  return std::includes(terms_[given]->begin(), terms_[given]->end(), terms_[wanted]->begin(), terms_[wanted]->end());
}

Conditions::Id Conditions::Without(Id id, Term term) {
  Terms terms = *terms_[id];
  terms.erase(std::remove(terms.begin(), terms.end(), term), terms.end());
  return Intern(std::move(terms));
}

Conditions::Id Conditions::Intern(Terms terms) {
  const auto [entry, added] = ids_.emplace(std::move(terms), terms_.size());
  if (added) terms_.push_back(&entry->first);
  return entry->second;
}

}  // namespace graph_transforms
