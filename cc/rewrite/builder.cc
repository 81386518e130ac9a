#include "cc/rewrite/builder.h"

#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {

void SetAttrsFromInputs(Node& node) {
  const OpDef* def = node.op_info().def();
  if (!def) return;
  int slot = 0;
  for (const OpDef::ArgDef& argument : def->input_arg()) {
    // A list takes the inputs that the other arguments leave.
    const bool is_list = !argument.number_attr().empty() || !argument.type_list_attr().empty();
    const int count = is_list ? node.input_count() - def->input_arg_size() + 1 : 1;
    std::vector<DataType> types;
    for (; static_cast<int>(types.size()) < count; ++slot) {
      types.push_back(OutputType(node.input(slot)).value_or(tensorflow::DT_INVALID));
    }
    if (!argument.number_attr().empty()) node.SetInt(argument.number_attr(), count);
    if (!argument.type_list_attr().empty()) node.SetTypes(argument.type_list_attr(), types);
    if (!argument.type_attr().empty() && !types.empty() && !node.FindAttr(argument.type_attr())) {
      node.SetType(argument.type_attr(), types.front());
    }
  }
}

Node& Builder::NewNode(std::string_view op, absl::Span<const Output> inputs) {
  constexpr std::string_view kMark = "/_";
  // Rules build on one another's nodes, whose names would otherwise grow with each.
  std::string_view scope = like_.name();
  scope = scope.substr(0, scope.find(kMark));
  return rw_.AddNode(like_, absl::StrCat(scope, kMark, op), op, inputs);
}

Node& Builder::Op(std::string_view op, absl::Span<const Output> inputs) {
  Node& node = NewNode(op, inputs);
  SetAttrsFromInputs(node);
  return node;
}

Node& Builder::Copy(const Node& original, absl::Span<const Output> inputs) {
  Node& node = NewNode(original.op(), inputs);
  node.SetDevice(original.device());
  node.CopyAllAttrs(original);
  node.RemoveAttr(kOutputShapesAttr);
  return node;
}

Node& Builder::Const(const Tensor& value) {
  Node& node = NewNode("Const", {});
  node.SetValue(value);
  Conditions& conditions = rw_.conditions();
  Conditions::Id held = Conditions::kAlways;
  for (const auto& edges : {like_.inputs(), like_.controls()}) {
    for (const Output& edge : std::vector<Output>(edges.begin(), edges.end())) {
      if (conditions.Implies(held, conditions.Of(edge))) continue;
      held = conditions.Both(held, conditions.Of(edge));
      rw_.KeepInside(node, edge);
    }
  }
  return node;
}

Node& Builder::Ints(absl::Span<const int64_t> values) {
  return Const(Tensor::OfInts(tensorflow::DT_INT32, {static_cast<int64_t>(values.size())}, values));
}

Node& Builder::Scalar(Output like, double value) {
  return Const(Tensor::OfFloats(OutputType(like).value_or(tensorflow::DT_FLOAT), {}, {value}));
}

Node& Builder::Add(Output a, Output b) { return Op(MayWrite(rw_.graph(), Since::kAddV2) ? "AddV2" : "Add", {a, b}); }

}  // namespace graph_transforms
