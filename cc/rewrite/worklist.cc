#include "cc/rewrite/worklist.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "cc/graph/order.h"

namespace graph_transforms {
namespace {

// Real graphs need two or three for each node.
constexpr int64_t kMostRewritesPerNode = 50, kSpareRewrites = 5000;
// How many of the last rewrites are looked at to name the rules at fault.
constexpr int64_t kRewritesWatched = 100;

thread_local RewriteLimit* limit = nullptr;

}  // namespace

RewriteLimit::RewriteLimit(int64_t rewrites) : left(rewrites) { limit = this; }
RewriteLimit::~RewriteLimit() { limit = nullptr; }

Worklist::Worklist(Rewriter& rw, std::vector<Rule> rules)
    : EditListener(rw.graph()),
      rw_(rw),
      rules_(std::move(rules)),
      counts_(rules_.size()),
      rewrites_left_(kSpareRewrites) {}

void Worklist::OnChange(Node& node) {
  if (!std::exchange(progress_[node].edited, true)) edited_.push_back(&node);
}

const std::vector<const Rule*>& Worklist::RulesFor(const Node& node) {
  const auto [entry, added] = rules_by_op_.try_emplace(&node.op_info());
  for (size_t i = 0; added && i < rules_.size(); ++i) {
    const OpNames& roots = rules_[i].roots;
    if (roots.empty() || std::count(roots.begin(), roots.end(), node.op()) > 0) entry->second.push_back(&rules_[i]);
  }
  return entry->second;
}

void Worklist::Sweep(Rule::Stage stage) {
  // Edits from before the sweep need no following, as it visits everything.
  for (Node* node : std::exchange(edited_, {})) progress_[*node].edited = false;
  sources_.clear();
  const std::vector<Node*> order = TopologicalOrder(rw_.graph());
  if (order.size() > largest_size_) {
    rewrites_left_ += kMostRewritesPerNode * (order.size() - std::exchange(largest_size_, order.size()));
  }
  for (Node* node : order) progress_[*node].waiting = true;
  for (Node* node : order) {
    Visit(*node, stage);
    for (; !again_.empty(); again_.pop_front()) Visit(*again_.front(), stage);
  }
}

void Worklist::Visit(Node& node, Rule::Stage stage) {
  progress_[node].waiting = false;
  if (node.removed() || node.fed() || (limit && limit->left <= 0)) return;
  const int64_t edits = rw_.graph().edits();
  for (const Rule* rule : RulesFor(node)) {
    if (rule->stage > stage) continue;
    rule->apply(node, rw_);
    if (rw_.graph().edits() == edits) continue;
    Count(*rule, node);
    FollowEdits();
    return VisitAgain(node);
  }
}

void Worklist::Count(const Rule& rule, const Node& node) {
  int64_t*& count = counts_[&rule - rules_.data()];
  if (!count) count = &rw_.rule_counts()[std::string(rule.name)];
  ++*count;
  if (limit && limit->left-- > 0) std::tie(limit->last_rule, limit->last_node) = std::pair(rule.name, node.name());
  if (--rewrites_left_ >= kRewritesWatched) return;
  if (std::count(last_rules_.begin(), last_rules_.end(), rule.name) == 0) last_rules_.push_back(rule.name);
  if (rewrites_left_ > 0) return;
  throw Failure("rewriting does not come to an end near node '", node.name(),
                "': these rules keep undoing or repeating their work: ", absl::StrJoin(last_rules_, ", "),
                ". Turn one off with skip=RULE");
}

void Worklist::FollowEdits() {
  // With this few readers left, one of them may now have the node to itself.
  constexpr size_t kFewReaders = 2;
  for (size_t i = 0; i < sources_.size(); ++i) {  // Removing one adds those that it read.
    Node& source = *sources_[i];
    if (source.removed()) continue;
    if (source.uses().empty()) rw_.RemoveIfUnused(source);
    if (source.removed() || source.uses().size() > kFewReaders || source.Is("Const")) continue;
    VisitAgain(source);
    for (const Use& use : source.uses()) VisitAgain(*use.reader);
  }
  for (Node* node : edited_) {
    progress_[*node].edited = false;
    VisitAgain(*node);
  }
  for (Node* node : edited_) {
    for (const Use& use : node->uses()) VisitAgain(*use.reader);
  }
  sources_.clear();
  edited_.clear();
}

void Worklist::VisitAgain(Node& node) {
  if (!node.removed() && !std::exchange(progress_[node].waiting, true)) again_.push_back(&node);
}

void ApplyRules(Rewriter& rw, std::vector<Rule> rules) {
  const auto may_apply = [&](const Rule& rule) {
    return rule.roots.empty() || rw.graph().pool().MayUseAnyOp(rule.roots);
  };
  if (std::any_of(rules.begin(), rules.end(), may_apply)) Worklist(rw, std::move(rules)).Sweep();
}

}  // namespace graph_transforms
