#include "cc/graph/writer.h"

#include "cc/graph/ports.h"
#include "cc/graph/proto.h"
#include "tensorflow/core/framework/function.pb.h"
#include "tensorflow/core/framework/graph.pb.h"
#include "tensorflow/core/framework/node_def.pb.h"

namespace graph_transforms {
namespace {

using tensorflow::FunctionDef;
using tensorflow::GraphDef;
using tensorflow::NodeDef;

// Encodes nodes as field `number` of the message in `out`.
class NodeWriter {
 public:
  NodeWriter(Rope& out, int number) : out_(out), number_(number) {}

  // spell(edge) gives the text of an input.
  template <typename Spell>
  void Write(const Node& node, Spell spell, bool with_value = true) {
    fields_.clear();
    wire::AppendField(fields_, NodeDef::kNameFieldNumber, node.name());
    wire::AppendField(fields_, NodeDef::kOpFieldNumber, node.op());
    for (const Output& edge : node.inputs()) wire::AppendField(fields_, NodeDef::kInputFieldNumber, spell(edge));
    for (const Output& edge : node.controls()) wire::AppendField(fields_, NodeDef::kInputFieldNumber, spell(edge));
    if (!node.device().empty()) wire::AppendField(fields_, NodeDef::kDeviceFieldNumber, node.device());
    const Blob content = with_value ? node.content() : Blob();
    const Attr* apart = with_value && content.empty() ? nullptr : node.FindAttr(kValueAttr);
    for (const Attr* attr : node.attrs()) {
      if (attr != apart) wire::AppendField(fields_, NodeDef::kAttrFieldNumber, attr->encoded_entry);
    }
    if (!content.empty()) AppendAllButContent(*apart, content.size());

    header_.clear();
    wire::AppendHeader(header_, number_, fields_.size() + content.size() + node.other_fields().size());
    out_.Append(header_);
    out_.Append(fields_);
    if (!content.empty()) out_.Append(content);
    if (!node.other_fields().empty()) out_.Append(node.other_fields());
  }

 private:
  void AppendAllButContent(const Attr& attr, size_t content_size) {
    constexpr int kContent = tensorflow::TensorProto::kTensorContentFieldNumber;
    const std::string_view header = wire::Find(attr.encoded_value, AttrValue::kTensorFieldNumber);
    const size_t tensor_size = header.size() + wire::FieldSize(kContent, content_size);
    const size_t value_size = wire::FieldSize(AttrValue::kTensorFieldNumber, tensor_size);
    wire::AppendHeader(fields_, NodeDef::kAttrFieldNumber,
                       wire::FieldSize(wire::kMapKey, attr.key.size()) + wire::FieldSize(wire::kMapValue, value_size));
    wire::AppendField(fields_, wire::kMapKey, attr.key);
    wire::AppendHeader(fields_, wire::kMapValue, value_size);
    wire::AppendHeader(fields_, AttrValue::kTensorFieldNumber, tensor_size);
    fields_.append(header);
    wire::AppendHeader(fields_, kContent, content_size);
  }

  Rope& out_;
  const int number_;
  std::string header_, fields_;
};

// The result may refer to `scratch`.
std::string_view SpellEdge(Output source, std::string& scratch) {
  if (source.port == 0) return source->name();
  scratch.clear();
  if (source.port == kControlPort) return scratch.append("^").append(source->name());
  absl::StrAppend(&scratch, source->name(), ":", source.port);
  return scratch;
}

Rope WriteLibrary(const Library& library) {
  Rope out;
  for (const auto& function : library.functions()) {
    std::string header;
    wire::AppendHeader(header, tensorflow::FunctionDefLibrary::kFunctionFieldNumber, function->encoded().size());
    out.Append(header);
    out.Append(function->encoded());
  }
  out.Append(library.other_fields);
  return out;
}

// Gives an argument or result the type that its node has, and says whether that is a change.
bool Retype(OpDef::ArgDef& declared, const Node& node) {
  const DataType dtype = node.attr("T").type();
  if (dtype == declared.type()) return false;
  declared.set_type(dtype);
  declared.clear_handle_data();
  declared.clear_experimental_full_type();
  return true;
}

}  // namespace

Rope WriteGraph(const Graph& graph) {
  Rope out;
  NodeWriter writer(out, GraphDef::kNodeFieldNumber);
  std::string scratch;
  for (const Node& node : graph) writer.Write(node, [&](Output source) { return SpellEdge(source, scratch); });
  if (const Rope library = WriteLibrary(graph.library()); library.size() > 0) {
    std::string header;
    wire::AppendHeader(header, GraphDef::kLibraryFieldNumber, library.size());
    out.Append(header);
    out.Append(library);
  }
  out.Append(graph.other_fields());
  return out;
}

std::shared_ptr<const Function> WriteFunction(const Function& original, const FunctionBody& body,
                                              std::string_view name) {
  auto shell = Parse<FunctionDef>(wire::Without(original.encoded().view(), FunctionDef::kNodeDefFieldNumber));
  OpDef& signature = *shell.mutable_signature();
  signature.set_name(name);

  NodeMap<std::string_view> argument_names;
  for (int i = 0; i < signature.input_arg_size(); ++i) {
    argument_names[*body.arguments[i]] = signature.input_arg(i).name();
    if (!Retype(*signature.mutable_input_arg(i), *body.arguments[i])) continue;
    shell.mutable_arg_attr()->erase(i);
    shell.mutable_resource_arg_unique_id()->erase(i);
    shell.mutable_attr()->erase("_input_shapes");
  }
  const auto spell = [&](Output source) {
    const std::string_view node = source->Is("_Arg") ? argument_names[*source] : source->name();
    if (source.port == kControlPort) return absl::StrCat("^", node);
    if (source->Is("_Arg")) return std::string(node);
    if (const std::optional<std::string> port = NameOfPort(source)) return absl::StrCat(node, ":", *port);
    throw Invalid("node '", node, "' in function '", name, "' has no output ", source.port);
  };
  for (int i = 0; i < signature.output_arg_size(); ++i) {
    Retype(*signature.mutable_output_arg(i), *body.results[i]);
    (*shell.mutable_ret())[signature.output_arg(i).name()] = spell(body.results[i]->input(0));
  }

  signature.clear_control_output();
  shell.clear_control_ret();
  for (const auto& [key, node] : body.control_results) {
    signature.add_control_output(key);
    (*shell.mutable_control_ret())[key] = node->name();
  }

  Rope out;
  out.Append(Serialize(shell));
  NodeWriter writer(out, FunctionDef::kNodeDefFieldNumber);
  for (const Node& node : *body.graph) {
    if (!node.IsAnyOf({"_Arg", "_Retval"})) writer.Write(node, spell);
  }
  return std::make_shared<Function>(body.graph->shared_pool(), Blob(out.ToString()));
}

std::string SpellEdge(Output source) {
  std::string scratch;
  return std::string(SpellEdge(source, scratch));
}

NodeDef ToNodeDef(const Node& node, bool with_value) {
  Rope out;
  std::string scratch;
  NodeWriter(out, GraphDef::kNodeFieldNumber)
      .Write(node, [&](Output source) { return SpellEdge(source, scratch); }, with_value);
  return Parse<NodeDef>(wire::Find(out.ToString(), GraphDef::kNodeFieldNumber));
}

NodeDef ToKernelNodeDef(const Node& node) {
  NodeDef def;
  def.set_name(node.name());
  def.set_op(node.op());
  std::string scratch;
  for (const Output& edge : node.inputs()) def.add_input(SpellEdge(edge, scratch));
  auto& attrs = *def.mutable_attr();
  for (const Attr* attr : node.attrs()) {
    if (attr->key.substr(0, 1) != "_") attrs[attr->key] = node.CopyAttrWithContent(*attr);
  }
  if (const OpDef* op = node.op_info().def()) {
    for (const OpDef::AttrDef& declared : op->attr()) {
      if (declared.has_default_value()) attrs.try_emplace(declared.name(), declared.default_value());
    }
  }
  return def;
}

}  // namespace graph_transforms
