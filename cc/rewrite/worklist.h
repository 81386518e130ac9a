// Worklist: applies rules to a graph. After each edit it removes unused nodes and revisits the neighbours.
#pragma once

#include <deque>
#include <vector>

#include "cc/rewrite/rule.h"

namespace graph_transforms {

class Worklist : EditListener {
 public:
  // At each node the rules are tried in this order.
  Worklist(Rewriter& rw, std::vector<Rule> rules);

  // Visits every node that is not fed, sources first, with the rules up to this stage. Rules that undo one another
  // are an Error that names them.
  void Sweep(Rule::Stage stage = Rule::kLast);

 private:
  struct Progress {
    bool waiting = false;  // For the sweep, or in `again_`.
    bool edited = false;
  };

  void OnChange(Node& node) override;
  void OnLostReader(Node& source) override { sources_.push_back(&source); }
  const std::vector<const Rule*>& RulesFor(const Node& node);
  void Visit(Node& node, Rule::Stage stage);
  void Count(const Rule& rule, const Node& node);
  void FollowEdits();
  void VisitAgain(Node& node);

  Rewriter& rw_;
  const std::vector<Rule> rules_;
  std::vector<int64_t*> counts_;  // For each rule, its entry in the rewriter's counts, once it has one.
  absl::flat_hash_map<const Op*, std::vector<const Rule*>> rules_by_op_;
  NodeMap<Progress> progress_;
  std::deque<Node*> again_;
  std::vector<Node*> edited_, sources_;  // Since the last rule: the nodes that changed, and those that lost a reader.
  size_t largest_size_ = 0;
  int64_t rewrites_left_;
  std::vector<std::string_view> last_rules_;
};

// While one exists, this thread's rules stop after that many rewrites. The graph is valid after each rewrite, so a
// search over the limit finds the first one that changes its results.
class RewriteLimit {
 public:
  explicit RewriteLimit(int64_t rewrites);
  RewriteLimit(const RewriteLimit&) = delete;
  ~RewriteLimit();

  int64_t left;
  std::string last_rule, last_node;  // Of the last rewrite that was allowed.
};

// One sweep, for a transform that is made of rules.
void ApplyRules(Rewriter& rw, std::vector<Rule> rules);

}  // namespace graph_transforms
