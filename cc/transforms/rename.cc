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
}

REGISTER_GRAPH_TRANSFORM("rename_node", RenameNode)
    .Help(
        "Renames a node. An input or output may be listed under either name, and stays one. Its key in a signature "
        "changes with it.")
    .Takes(Parameter::String("old_node_name", "The present name.").Required())
    .Takes(Parameter::String("new_node_name", "The new name, which must be free.").Required().NamesNewNode())
    .Renames("old_node_name", "new_node_name");

}  // namespace
}  // namespace graph_transforms
