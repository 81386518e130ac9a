#include "cc/passes/default_attrs.h"
#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

Parameter OpNameParameter() { return Parameter::String("op_name", "Changes only nodes of this type.").Default("*"); }

void ForEachSelected(const TransformFuncContext& context, Graph& graph, absl::FunctionRef<void(Node&)> visit) {
  const std::string op = context.String("op_name");
  const bool every_op = op == "*";
  for (Node& node : graph) {
    if (every_op || node.Is(op)) visit(node);
  }
}

void AddDefaultAttributes(TransformFuncContext&, Rewriter& rw) { AddDefaultAttrs(rw.graph()); }

REGISTER_GRAPH_TRANSFORM("add_default_attributes", AddDefaultAttributes)
    .Help("Gives each node the omitted attributes that have a default.");

void RemoveAttribute(TransformFuncContext& context, Rewriter& rw) {
  const std::string key = context.String("attribute_name");
  ForEachSelected(context, rw.graph(), [&](Node& node) { node.RemoveAttr(key); });
}

REGISTER_GRAPH_TRANSFORM("remove_attribute", RemoveAttribute)
    .Help("Removes an attribute.")
    .Takes(Parameter::String("attribute_name", "The attribute.").Required())
    .Takes(OpNameParameter());

void RenameAttribute(TransformFuncContext& context, Rewriter& rw) {
  const std::string from = context.String("old_attribute_name"), to = context.String("new_attribute_name");
  ForEachSelected(context, rw.graph(), [&](Node& node) {
    const Attr* attr = node.FindAttr(from);
    if (!attr) return;
    if (node.FindAttr(to))
      throw Invalid("node '", node.name(), "' already has an attribute '", to, "'; remove that first");
    // A tensor's content is kept apart under one key only.
    const bool moves_content = from == kValueAttr || to == kValueAttr;
    moves_content ? node.SetAttr(to, node.CopyAttrWithContent(*attr))
                  : node.SetAttr(rw.graph().pool().GetAttr(to, attr->encoded_value));
    node.RemoveAttr(from);
  });
}

REGISTER_GRAPH_TRANSFORM("rename_attribute", RenameAttribute)
    .Help("Moves an attribute's value to another name.")
    .Takes(Parameter::String("old_attribute_name", "The present name.").Required())
    .Takes(Parameter::String("new_attribute_name", "The new name, which the node must not have.").Required())
    .Takes(OpNameParameter());

}  // namespace
}  // namespace graph_transforms
