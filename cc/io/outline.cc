#include "cc/io/outline.h"

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "cc/graph/ports.h"
#include "cc/graph/writer.h"

namespace graph_transforms {
namespace {

// A function is always read as the current version of GraphDef, and has no frames or references.
bool FitsInFunction(Node& node) {
  const OpDef* def = node.op_info().def();
  return def && !def->has_deprecation() && !IsControlFlow(node) && !IsPlaceholder(node) && !IsReference(node);
}

Output BehindPlainIdentities(Output tensor) {
  while (tensor.port == 0 && tensor->Is("Identity") && tensor->controls().empty()) tensor = tensor->input(0);
  return tensor;
}

class Outliner {
 public:
  explicit Outliner(const Graph& graph) : graph_(graph) {}

  std::optional<Outline> Run(const std::vector<Node*>& inputs, const std::vector<Output>& results,
                             absl::FunctionRef<bool(const Node&)> is_captured) {
    for (Node* input : inputs) {
      if (!IsAnyPlaceholder(*input) || !names_.try_emplace(input).second || !AddArgument(*input)) return std::nullopt;
    }
    const auto reach = [&](Node& node) {
      // Outputs are named after their signature's keys, which would tell equal functions apart.
      if (!names_.try_emplace(&node, node.name()).second) return true;
      if (node.roles().fetched) names_[&node] = NewName("result");
      if (is_captured(node)) return AddArgument(*outline_.captures.emplace_back(&node));
      body_.push_back(&node);
      return FitsInFunction(node);
    };
    for (const Output& result : results) {
      if (!reach(*BehindPlainIdentities(result))) return std::nullopt;
    }
    for (size_t next = 0; next < body_.size(); ++next) {
      for (const auto& edges : {body_[next]->inputs(), body_[next]->controls()}) {
        for (const Output& edge : edges) {
          if (!reach(*edge)) return std::nullopt;
        }
      }
    }
    for (auto node = body_.rbegin(); node != body_.rend(); ++node) AddNode(**node);
    for (const Output& result : results) AddResult(BehindPlainIdentities(result));
    outline_.function.mutable_signature()->set_is_stateful(true);
    return is_whole_ ? std::optional(std::move(outline_)) : std::nullopt;
  }

 private:
  std::string NewName(std::string_view kind) {
    std::string name;
    do {
      name = absl::StrCat(kind, "_", next_number_++);
    } while (graph_.Find(name));
    return name;
  }

  bool AddArgument(Node& node) {
    const std::optional<DataType> dtype = OutputType(node);
    if (!dtype) return false;
    OpDef& signature = *outline_.function.mutable_signature();
    auto& attrs = *(*outline_.function.mutable_arg_attr())[signature.input_arg_size()].mutable_attr();
    PartialShape shape = Dims();  // Of a handle.
    if (IsAnyPlaceholder(node)) shape = DeclaredShape(node);
    if (node.Is("Const")) shape = ShapeOf(node.attr(kValueAttr).tensor().tensor_shape());
    SetShape(*attrs[std::string(kOutputShapesAttr)].mutable_list()->add_shape(), shape);

    OpDef::ArgDef& argument = *signature.add_input_arg();
    argument.set_name(names_[&node] = NewName("argument"));
    argument.set_type(*dtype);
    if (node.Is("VarHandleOp")) {
      auto& held = *argument.add_handle_data();
      held.set_dtype(node.attr("dtype").type());
      *held.mutable_shape() = node.attr("shape").shape();
    }
    arguments_.insert(&node);
    return true;
  }

  std::string Spell(Output edge) {
    const std::string& name = names_.at(edge.node);
    if (edge.port == kControlPort) return "^" + name;
    if (arguments_.contains(edge.node)) return name;
    const std::optional<std::string> port = NameOfPort(edge);
    is_whole_ &= port.has_value();
    return absl::StrCat(name, ":", port.value_or(""));
  }

  void AddNode(Node& node) {
    tensorflow::NodeDef& def = *outline_.function.add_node_def() = ToNodeDef(node);
    def.set_name(names_.at(&node));
    def.clear_experimental_debug_info();
    def.mutable_attr()->erase("_class");  // It may name a node that is not here.
    def.clear_input();
    for (const auto& edges : {node.inputs(), node.controls()}) {
      for (const Output& edge : edges) def.add_input(Spell(edge));
    }
  }

  // Through a node of its own, because TensorFlow names a function's results after their nodes.
  void AddResult(Output result) {
    tensorflow::FunctionDef& function = outline_.function;
    tensorflow::NodeDef& def = *function.add_node_def();
    def.set_name(NewName("result"));
    def.add_input(Spell(result));
    const std::string key = NewName("output");
    if (result.port == kControlPort) {
      def.set_op("NoOp");
      function.mutable_signature()->add_control_output(key);
      (*function.mutable_control_ret())[key] = def.name();
      return;
    }
    const std::optional<DataType> dtype = OutputType(result);
    is_whole_ &= dtype.has_value();
    def.set_op("Identity");
    OpDef::ArgDef& declared = *function.mutable_signature()->add_output_arg();
    declared.set_name(key);
    declared.set_type(dtype.value_or(tensorflow::DT_INVALID));
    (*def.mutable_attr())["T"].set_type(declared.type());
    (*function.mutable_ret())[key] = def.name() + ":output:0";
  }

  const Graph& graph_;
  Outline outline_;
  absl::flat_hash_map<Node*, std::string> names_;  // Of each node that has been reached.
  absl::flat_hash_set<Node*> arguments_;
  std::vector<Node*> body_;
  int next_number_ = 0;
  bool is_whole_ = true;
};

}  // namespace

std::optional<Outline> OutlineFunction(const std::vector<Node*>& inputs, const std::vector<Output>& results,
                                       absl::FunctionRef<bool(const Node&)> is_captured) {
  if (results.empty()) return inputs.empty() ? std::optional(Outline()) : std::nullopt;
  return Outliner(results.front()->graph()).Run(inputs, results, is_captured);
}

}  // namespace graph_transforms
