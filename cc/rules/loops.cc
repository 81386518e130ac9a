// Work that any While can do without.
#include <algorithm>
#include <map>

#include "cc/graph/order.h"
#include "cc/rewrite/loop.h"
#include "cc/rewrite/site_editor.h"
#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

// Gives equal keys the same number.
class Numbering {
 public:
  using Key = std::vector<intptr_t>;
  int Of(Key key) { return numbers_.emplace(std::move(key), numbers_.size()).first->second; }
  size_t size() const { return numbers_.size(); }

 private:
  std::map<Key, int> numbers_;
};

intptr_t Address(const void* object) { return reinterpret_cast<intptr_t>(object); }

Numbering::Key KeyOfStart(const Loop& loop, int variable) {
  const Output start = loop.Start(variable);
  const bool is_resource = loop.body().arguments[variable]->attr("T").type() == tensorflow::DT_RESOURCE;
  return {Address(start.node), start.port, is_resource ? variable : -1};
}

// Numbers the variables so that those with one number have one value in every step. It assumes this of all that start
// alike, and parts those that a step then treats differently, until it parts no more.
std::vector<int> GroupEqualVariables(Rewriter& rw, const Loop& loop) {
  Numbering starts;
  std::vector<int> groups;
  for (int variable = 0; variable < loop.variable_count(); ++variable) {
    groups.push_back(starts.Of(KeyOfStart(loop, variable)));
  }
  const std::vector<Node*> order = TopologicalOrder(*loop.body().graph);
  for (size_t count = starts.size(); count < groups.size();) {
    Numbering values, refined;
    NodeMap<int> value_of;
    for (Node* node : order) {
      Numbering::Key key = {Address(&node->op_info())};
      if (node->Is("_Arg")) {
        key.push_back(groups[*loop.VariableOf(*node)]);
      } else if (node->Is("Const") || IsControlFlow(*node) || rw.effects().Of(*node) != Effect::kNone) {
        key.push_back(node->id());
      } else {
        for (const Attr* attr : node->attrs()) key.push_back(Address(attr));
        for (const Output& input : node->inputs()) key.insert(key.end(), {value_of[*input], input.port});
      }
      value_of[*node] = values.Of(std::move(key));
    }
    for (int variable = 0; variable < loop.variable_count(); ++variable) {
      groups[variable] = refined.Of({groups[variable], value_of[*loop.Next(variable)], loop.Next(variable).port});
    }
    if (std::exchange(count, refined.size()) == refined.size()) break;
  }
  return groups;
}

bool IsRead(const Loop& loop, int variable) {
  const auto reads = [&](const Use& use) { return !use.is_control() && use.reader != loop.body().results[variable]; };
  const auto in_body = loop.body().arguments[variable]->uses();
  return std::any_of(in_body.begin(), in_body.end(), reads) || loop.condition().arguments[variable]->HasDataReaders() ||
         !loop.FinalReaders(variable).empty();
}

void MergeLoopVariables(Node& node, Rewriter& rw) {
  const std::optional<Loop> loop = Loop::Of(node);
  if (!loop) return;
  // The last of a group is kept, as converters give the first two variables a meaning of their own.
  const std::vector<int> groups = GroupEqualVariables(rw, *loop);
  std::map<int, int> last_of_group, replacements;
  for (int variable = 0; variable < loop->variable_count(); ++variable) last_of_group[groups[variable]] = variable;
  for (int variable = 0; variable < loop->variable_count(); ++variable) {
    const int kept = last_of_group[groups[variable]];
    if (kept != variable && IsRead(*loop, variable)) replacements[variable] = kept;
  }
  if (replacements.empty()) return;

  SiteEditor editor(rw, loop->site());
  for (const auto& [variable, kept] : replacements) {
    for (int function : {CallSite::kCondition, CallSite::kBody}) {
      editor.ReplaceArgument(function, variable, *editor.bodies()[function].arguments[kept]);
    }
  }
  node.MoveReaders([&](int port) { return Output(node, replacements.count(port) ? replacements[port] : port); });
  editor.Commit();
}

// Merging a loop's two counters leaves its condition with one test twice.
void RemoveRepeatedTest(Node& node, Rewriter& rw) {
  if (OriginOf(node.input(0)) == OriginOf(node.input(1))) rw.Replace(node, node.input(0));
}

// A loop that might take no step must not fail where it did not.
bool CannotFail(Rewriter& rw, const Loop& loop, const Node& node) {
  if (!node.Is("Transpose")) return IsUnary(node) || node.Is("Cast");
  const std::optional<int> variable = loop.VariableOf(node.input(0));
  const std::vector<int64_t> order = ConstantInts(node.input(1));
  return variable && rw.shapes().RankOf(loop.Start(*variable)) == 2 && order == std::vector<int64_t>{1, 0};
}

// The nodes of the body that compute the same from its invariants in every step, and may do so before the loop.
NodeMap<bool> FindInvariantNodes(Rewriter& rw, const Loop& loop, const std::vector<Node*>& order) {
  NodeMap<bool> invariant;
  const auto is_variable = [&](const Output& edge) {
    return edge->Is("_Arg") ? loop.Fixed(edge).has_value() : invariant[*edge];
  };
  const auto is_ready = [&](const Output& edge) {
    return is_variable(edge) || (edge->Is("Const") && edge->controls().empty());
  };
  for (Node* node : order) {
    const auto inputs = node->inputs();
    invariant[*node] = std::any_of(inputs.begin(), inputs.end(), is_variable) &&
                       std::all_of(inputs.begin(), inputs.end(), is_ready) && node->controls().empty() &&
                       !node->IsAnyOf({"_Retval", "Identity"}) && !IsControlFlow(*node) &&
                       rw.effects().Of(*node) == Effect::kNone && (loop.CertainlyRuns() || CannotFail(rw, loop, *node));
  }
  return invariant;
}

void HoistLoopInvariants(Node& node, Rewriter& rw) {
  const std::optional<Loop> loop = Loop::Of(node);
  if (!loop) return;
  const std::vector<Node*> order = TopologicalOrder(*loop->body().graph);
  NodeMap<bool> invariant = FindInvariantNodes(rw, *loop, order);

  // Each tensor that is hoisted is one more variable to hand on, which costs more than arithmetic on shapes does.
  std::vector<Output> hoisted;
  std::vector<Node*> roots;
  for (Node* inner : order) {
    for (int port : invariant[*inner] ? inner->ReadPorts() : std::vector<int>()) {
      const auto stays = [&](const Use& use) { return use.port == port && !invariant[*use.reader]; };
      if (!IsFloat(OutputType({*inner, port}).value_or(tensorflow::DT_INVALID))) continue;
      if (std::none_of(inner->uses().begin(), inner->uses().end(), stays)) continue;
      hoisted.emplace_back(*inner, port);
      roots.push_back(inner);
    }
  }
  if (hoisted.empty()) return;

  NodeMap<bool> needed = Ancestors(roots);
  NodeMap<Node*> copies;
  for (Node* inner : order) {
    if (!needed[*inner] || !invariant[*inner]) continue;
    std::vector<Output> inputs;
    for (const Output& edge : inner->inputs()) {
      inputs.push_back(invariant[*edge] ? Output(*copies[*edge], edge.port) : loop->Outside(rw, edge));
    }
    copies[*inner] = &loop->CopyOut(rw, *inner, inputs);
  }
  SiteEditor editor(rw, loop->site());
  FunctionBody& body = editor.bodies()[CallSite::kBody];
  for (const Output& tensor : hoisted) {
    const Output value(*copies[*tensor], tensor.port);
    Node& argument = *body.arguments[editor.AddArgument("invariant", value, rw.shapes().Of(value))];
    Node& inner = *body.graph->FindById(tensor->id());
    inner.MoveReaders([&](int port) { return port == tensor.port ? Output(argument) : Output(inner, port); });
  }
  editor.Commit();
}

}  // namespace

Rules LoopRules() {
  return {
      {"remove_repeated_tests",
       {"LogicalAnd", "LogicalOr"},
       "Replaces `x and x` or `x or x` by `x`.",
       RemoveRepeatedTest},
      {"merge_loop_variables",
       {"While", "StatelessWhile"},
       "Merges the variables of a loop that are equal in every step.",
       MergeLoopVariables,
       Rule::kLate},
      {"hoist_loop_invariants",
       {"While", "StatelessWhile"},
       "Computes before a loop what is the same in every step, unless that might fail where the loop takes no step.",
       HoistLoopInvariants,
       Rule::kLate},
  };
}

}  // namespace graph_transforms
