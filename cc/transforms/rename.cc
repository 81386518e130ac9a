#include <algorithm>

#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

void RenameOp(TransformFuncContext& context, Rewriter& rw) {
  const std::string from = context.String("old_op_name"), to = context.String("new_op_name");
  if (to.empty()) throw Invalid("'new_op_name' is empty");
  for (Node& node : rw.graph()) {
    if (node.Is(from)) node.SetOp(to);
  }
}

REGISTER_GRAPH_TRANSFORM("rename_op", RenameOp)
    .Help("Changes the op type of nodes, and nothing else. The new op need not exist in TensorFlow.")
    .Takes(Parameter::String("old_op_name", "The present type.").Required())
    .Takes(Parameter::String("new_op_name", "The new type.").Required());

void RenameNode(TransformFuncContext& context, Rewriter& rw) {
  Graph& graph = rw.graph();
  const std::string from = context.String("old_node_name"), to = context.String("new_node_name");
  if (!graph.Find(from)) throw Invalid("there is no node '", from, "' to rename.", graph.NearestNames(from));
  if (graph.Find(to)) throw Invalid("the name '", to, "' is in use; choose another");
  if (!IsLegalNodeName(to))
    throw Invalid("'", to,
                  "' is not a legal node name: use letters, digits and ._/-, and start with a letter, digit or dot");
  graph.Rename(*graph.Find(from), to);

  Interface& interface = graph.interface();
  interface.renamed.emplace_back(from, to);
  const auto follow = [&](std::vector<std::string>& names) {
    for (std::string& name : names) {
      if (TensorName::Parse(name).node == from) name.replace(0, from.size(), to);
    }
  };
  if (!interface.inputs_are_required) follow(interface.inputs);
  if (!interface.outputs_are_listed) follow(interface.outputs);
  follow(interface.initializers);
  follow(interface.asset_paths);
}

REGISTER_GRAPH_TRANSFORM("rename_node", RenameNode)
    .Help("Renames a node. Inputs and outputs that you listed are not updated for later transforms.")
    .Takes(Parameter::String("old_node_name", "The present name.").Required())
    .Takes(Parameter::String("new_node_name", "The new name, which must be free.").Required().NamesNewNode());

}  // namespace
}  // namespace graph_transforms
