#include "cc/rewrite/call_site.h"

namespace graph_transforms {
namespace {

bool IsCase(const Node& node) { return node.IsAnyOf({"Case", "StatelessCase"}); }

}  // namespace

std::optional<CallSite> CallSite::Of(Node& node) {
  if (node.IsAnyOf({"While", "StatelessWhile"})) return CallSite(node, kLoop, {"cond", "body"});
  if (node.IsAnyOf({"If", "StatelessIf"})) return CallSite(node, kBranches, {"then_branch", "else_branch"});
  if (IsCase(node)) return CallSite(node, kBranches, {"branches"});
  if (node.IsAnyOf({"PartitionedCall", "StatefulPartitionedCall"})) return CallSite(node, kCall, {"f"});
  if (node.graph().library().Find(node.op())) return CallSite(node, kCall, {});
  return std::nullopt;
}

std::vector<tensorflow::NameAttrList> CallSite::functions() const {
  if (IsCase(*node_)) {
    const auto& branches = node_->attr(function_keys_[0]).list().func();
    return {branches.begin(), branches.end()};
  }
  std::vector<tensorflow::NameAttrList> functions;
  for (std::string_view key : function_keys_) functions.push_back(node_->attr(key).func());
  if (function_keys_.empty()) functions.emplace_back().set_name(std::string(node_->op()));
  return functions;
}

void CallSite::SetFunction(int index, std::string_view name) const {
  if (function_keys_.empty()) return node_->SetOp(name);
  const std::string_view key = function_keys_[IsCase(*node_) ? 0 : index];
  AttrValue value = node_->attr(key);
  (IsCase(*node_) ? value.mutable_list()->mutable_func(index) : value.mutable_func())->set_name(std::string(name));
  node_->SetAttr(key, value);
}

int CallSite::BranchTaken(int64_t choice) const {
  if (!IsCase(*node_)) return choice ? 0 : 1;
  const int last = node_->attr(function_keys_[0]).list().func_size() - 1;
  return choice >= 0 && choice < last ? choice : last;
}

}  // namespace graph_transforms
