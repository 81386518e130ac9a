#include "cc/passes/branches.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "cc/passes/inlining.h"
#include "cc/rewrite/call_site.h"

namespace graph_transforms {
namespace {

struct Decision {
  Node* switch_node;
  int port;  // The one that gets the value.
};

// The nodes that never run, given some decisions.
class DeadNodes {
 public:
  explicit DeadNodes(const std::vector<Decision>& decisions) {
    for (const Decision& decision : decisions) {
      for (const Use& use : decision.switch_node->uses()) {
        if (use.port == 1 - decision.port) Kill(use, *decision.switch_node);
      }
    }
    for (size_t i = 0; i < nodes_.size(); ++i) {
      const Node& node = *nodes_[i];
      for (const Use& use : node.uses()) Kill(use, *cause_[node]);
    }
  }

  const std::vector<Node*>& nodes() const { return nodes_; }
  bool contains(const Node& node) { return cause_[node]; }
  // The Merge nodes that live on although an input of theirs is dead.
  std::vector<Node*> Survivors() {
    std::vector<Node*> merges;
    std::copy_if(merges_.begin(), merges_.end(), std::back_inserter(merges), [&](Node* m) { return !contains(*m); });
    return merges;
  }

  // Calls object(switch, node) for each node that stands in the way of a decision.
  void ForEachObstacle(absl::FunctionRef<void(Node& switch_node, const Node& node)> object) {
    for (const Node* node : nodes_) {
      if (node->listed()) object(*cause_[*node], *node);
    }
    for (const Node* merge : Survivors()) {
      const bool in_loop = std::any_of(merge->inputs().begin(), merge->inputs().end(),
                                       [](const Output& edge) { return IsNextIteration(*edge); });
      // Dropping some inputs would renumber the rest.
      const bool index_matters = merge->UsesHigherPort();
      const bool one_left = merge->input_count() - dead_inputs_[*merge] == 1 && !merge->roles().higher_port;
      if (in_loop || (index_matters && !one_left)) object(*merge_cause_[*merge], *merge);
    }
  }

 private:
  void Kill(const Use& use, Node& cause) {
    Node& reader = *use.reader;
    if (contains(reader) || reader.Is("ControlTrigger")) return;
    if (IsMerge(reader)) {
      if (use.is_control()) return;
      if (!std::exchange(merge_cause_[reader], &cause)) merges_.push_back(&reader);
      // A loop is dead when its way in is.
      const bool enters_loop =
          IsEnter(*reader.input(use.slot)) && reader.input_count() == 2 && IsNextIteration(*reader.input(1 - use.slot));
      if (++dead_inputs_[reader] < reader.input_count() && !enters_loop) return;
    }
    cause_[reader] = &cause;
    nodes_.push_back(&reader);
  }

  std::vector<Node*> nodes_, merges_;
  NodeMap<Node*> cause_, merge_cause_;
  NodeMap<int> dead_inputs_;
};

std::optional<int64_t> ScalarPredicate(Output predicate) {
  const Node* constant = ConstBehind(predicate, Behind::kControlFlow);
  const std::optional<Tensor> value = constant ? constant->value() : std::nullopt;
  if (!value || value->rank() != 0 || value->Ints().empty()) return std::nullopt;
  return value->Ints().front();
}

// Leaves out the decisions that would delete a listed node or break a loop.
void DropBlockedDecisions(Rewriter& rw, std::vector<Decision>& decisions) {
  for (size_t before = 0; before != decisions.size();) {
    before = decisions.size();
    NodeMap<bool> blocked;
    DeadNodes(decisions).ForEachObstacle([&](Node& switch_node, const Node& node) {
      if (std::exchange(blocked[switch_node], true)) return;
      rw.Decline(switch_node, "its predicate is constant, but '", node.name(), "' needs the branch not taken");
    });
    const auto is_blocked = [&](const Decision& decision) { return blocked[*decision.switch_node]; };
    decisions.erase(std::remove_if(decisions.begin(), decisions.end(), is_blocked), decisions.end());
  }
}

void BecomeIdentity(Rewriter& rw, Node& node, Output source) {
  const DataType dtype = node.attr("T").type();
  rw.Become(node, absl::StartsWith(node.op(), "Ref") ? "RefIdentity" : "Identity", {source}).SetType("T", dtype);
}

void NarrowMerge(Rewriter& rw, Node& merge, absl::FunctionRef<bool(Output)> is_dead) {
  std::vector<Output> live;
  int index = 0;
  for (int slot = 0; slot < merge.input_count(); ++slot) {
    if (is_dead(merge.input(slot))) continue;
    live.push_back(merge.input(slot));
    index = slot;
  }
  merge.SetInputs(live);
  merge.SetInt("N", live.size());
  if (live.size() > 1) return;
  if (const std::vector<int> ports = merge.ReadPorts(); !ports.empty() && ports.back() > 0) {
    Node& constant = rw.graph().Add(absl::StrCat(merge.name(), "/index"), "Const", &merge);
    constant.SetValue(Tensor::OfInts(tensorflow::DT_INT32, {}, {index}));
    constant.AddControl(merge);
    merge.MoveReaders([&](int port) { return port == 0 ? Output(merge) : Output(constant); });
  }
  // An Identity, unlike a Merge, is stopped by a control input on a branch not taken.
  const auto always_runs = [&](const Output& edge) { return !rw.conditions().IsConditional(edge); };
  if (std::all_of(merge.controls().begin(), merge.controls().end(), always_runs)) BecomeIdentity(rw, merge, live[0]);
}

bool CollapseSwitches(Rewriter& rw) {
  std::vector<Decision> decisions;
  rw.Apply({"Switch", "RefSwitch"}, [&](Node& node) {
    const std::optional<int64_t> taken = ScalarPredicate(node.input(1));
    if (taken && !node.listed()) decisions.push_back({&node, *taken != 0});
  });
  DropBlockedDecisions(rw, decisions);
  if (decisions.empty()) return false;

  DeadNodes dead(decisions);
  NodeMap<std::optional<int>> taken_port;
  for (const auto& [node, port] : decisions) {
    taken_port[*node] = port;
    const Output predicate = node->input(1);
    const bool implied = rw.conditions().Implies(rw.conditions().Of(node->input(0)), rw.conditions().Of(predicate));
    if (!dead.contains(*node) && (!implied || rw.effects().UpTo(*predicate) != Effect::kNone)) {
      rw.WaitFor(*node, predicate);
    }
  }
  for (Node* node : dead.nodes()) node->DetachControlReaders();
  const std::vector<Node*> merges = dead.Survivors();
  for (Node* merge : merges) {
    NarrowMerge(rw, *merge,
                [&](Output input) { return dead.contains(*input) || taken_port[*input] == 1 - input.port; });
  }
  rw.graph().RemoveAll(dead.nodes());
  for (const Decision& decision : decisions) {
    Node& node = *decision.switch_node;
    if (node.removed()) continue;
    BecomeIdentity(rw, node, node.input(0));
    node.MoveReaders([&](int) { return Output(node); });
    rw.Bypass(node);
  }
  for (Node* merge : merges) {
    if (merge->Is("Identity")) rw.Bypass(*merge);
  }
  rw.ForgetAnalyses();
  return true;
}

// Turns a functional conditional into a call of the branch taken.
void CallBranch(Rewriter& rw, Node& node, const tensorflow::NameAttrList& branch) {
  AttrValue function;
  *function.mutable_func() = branch;
  const AttrValue argument_types = node.attr("Tin"), result_types = node.attr("Tout");
  const Output predicate = node.input(0);
  std::vector<Output> arguments = node.CopyInputs();
  arguments.erase(arguments.begin());
  if (rw.conditions().IsConditional(predicate) || rw.effects().UpTo(*predicate) != Effect::kNone) {
    rw.WaitFor(node, predicate);
  }
  rw.Become(node, "StatefulPartitionedCall", arguments);
  node.SetAttr("f", function).SetAttr("Tin", argument_types).SetAttr("Tout", result_types);
}

bool CollapseFunctionalBranches(Rewriter& rw) {
  std::vector<Node*> calls;
  rw.Apply({"If", "StatelessIf", "Case", "StatelessCase"}, [&](Node& node) {
    const std::optional<int64_t> choice = ScalarPredicate(node.input(0));
    const CallSite site = *CallSite::Of(node);
    const std::vector<tensorflow::NameAttrList> branches = site.functions();
    if (!choice || branches.empty()) return;
    CallBranch(rw, node, branches[site.BranchTaken(*choice)]);
    calls.push_back(&node);
  });
  InlineCalls(rw, calls);
  if (!calls.empty()) rw.ForgetAnalyses();
  return !calls.empty();
}

}  // namespace

bool CollapseConstantBranches(Rewriter& rw) {
  const bool switches = CollapseSwitches(rw);
  return CollapseFunctionalBranches(rw) || switches;
}

}  // namespace graph_transforms
