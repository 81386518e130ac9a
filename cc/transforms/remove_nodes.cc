#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_split.h"
#include "cc/graph/order.h"
#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

void RemoveNode(Rewriter& rw, Node& node, int64_t max_inputs) {
  const bool has_outputs = OutputCount(node) != 0;
  if (has_outputs && (node.inputs().empty() || node.input_count() > max_inputs)) return;
  if (node.listed()) return rw.Decline(node, "it is a listed input or output");
  if (node.Is("IdentityN") && node.input_count() > 1 && node.UsesHigherPort())
    return rw.Decline(node, "another of its outputs is read");
  if (IsControlFlow(node)) return rw.Decline(node, "it is part of a loop or conditional");

  const absl::InlinedVector<Output, 2> inputs(node.inputs().begin(), node.inputs().end());
  if (!has_outputs) {
    rw.Dissolve(node);
  } else if (const std::optional<std::string_view> why = rw.Bypass(node)) {
    return rw.Decline(node, *why);
  }
  for (size_t slot = has_outputs ? 1 : 0; slot < inputs.size(); ++slot) rw.RemoveIfUnused(*inputs[slot]);
}

void RemoveNodes(TransformFuncContext& context, Rewriter& rw) {
  const int64_t max_inputs = context.Int("max_inputs");
  absl::flat_hash_set<std::string> ops;
  for (const std::string& pattern : context.Strings("op")) {
    for (std::string_view op : absl::StrSplit(pattern, '|')) {
      if (op == "*" || rw.graph().pool().MayUseOp(op)) ops.emplace(op);
    }
  }
  if (ops.empty()) return;
  const bool every_op = ops.contains("*");
  for (Node* node : TopologicalOrder(rw.graph())) {
    if (!node->removed() && (every_op || ops.contains(node->op()))) RemoveNode(rw, *node, max_inputs);
  }
}

REGISTER_GRAPH_TRANSFORM("remove_nodes", RemoveNodes)
    .Help(
        "Removes nodes of the given types; what read one reads its first input instead. An op without outputs, such "
        "as Assert, goes along with the control edges from it.")
    .Takes(Parameter::String("op", "An op type, `\"A|B\"` or `\"*\"`.").Required().Repeated())
    .Takes(Parameter::Int("max_inputs", "Nodes with more data inputs than this stay.").Default("1"));

}  // namespace
}  // namespace graph_transforms
