#include "cc/rewrite/call_site.h"

#include <algorithm>

#include "cc/rewrite/effects.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {
namespace {

bool HaveTypes(const std::vector<Node*>& ends, const AttrValue& types) {
  return std::equal(ends.begin(), ends.end(), types.list().type().begin(), types.list().type().end(),
                    [](const Node* end, int dtype) { return end->attr("T").type() == dtype; });
}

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

bool CallSite::IsWellFormed() const {
  const AttrValue &argument_types = node_->attr(argument_types_key()), &result_types = node_->attr(result_types_key());
  const std::vector<tensorflow::NameAttrList> names = functions();
  if (names.empty() || argument_count() != argument_types.list().type_size()) return false;
  for (size_t index = 0; index < names.size(); ++index) {
    const Function* function = node_->graph().library().Find(names[index].name());
    if (!function || !CanBeRewritten(*function)) return false;
    const FunctionBody& body = function->body();
    const bool is_condition = is_loop() && index == kCondition;
    if (!HaveTypes(body.arguments, argument_types)) return false;
    if (is_condition ? body.results.size() != 1 : !HaveTypes(body.results, result_types)) return false;
  }
  const auto exists = [&](const Use& use) { return use.port < result_types.list().type_size(); };
  return std::all_of(node_->uses().begin(), node_->uses().end(), exists);
}

const Function& CallSite::function(int index) const {
  return *node_->graph().library().Find(functions()[index].name());
}

bool IsBranchOrLoop(const Node& node) {
  return IsCase(node) || node.IsAnyOf({"If", "StatelessIf", "While", "StatelessWhile"});
}

// A body cannot tell which of its tensors an op elsewhere overwrites.
std::optional<CallSite> EditableSite(Node& node) {
  if (!IsBranchOrLoop(node) || !CallSite::Of(node)->IsWellFormed() || MayUpdateInPlace(node.graph()))
    return std::nullopt;
  return CallSite::Of(node);
}

// A function with attributes is a template, whose types are not known yet.
bool CanBeRewritten(const Function& function) {
  return function.body().problem.empty() && function.signature().attr_size() == 0;
}

}  // namespace graph_transforms
