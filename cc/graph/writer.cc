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

// Encodes nodes as field `number` of a message. spell(edge) gives the text of an input.
template <typename Spell>
class NodeWriter {
 public:
  NodeWriter(int number, Spell spell, bool with_values = true)
      : number_(number), spell_(spell), with_values_(with_values) {}

  size_t SizeOf(const Node& node) {
    const Blob content = ContentOf(node);
    return wire::FieldSize(number_, SizeUpToContent(node, content) + content.size() + node.other_fields().size());
  }

  void Write(const Node& node, Rope& out) {
    const Blob content = ContentOf(node);
    const size_t start = SizeUpToContent(node, content), rest = content.size() + node.other_fields().size();
    wire::Cursor cursor{out.Extend(wire::FieldSize(number_, start + rest) - rest)};
    wire::AppendHeader(cursor, number_, start + rest);
    AppendUpToContent(cursor, node, content);
    if (!content.empty()) out.Append(content);
    if (!node.other_fields().empty()) out.Append(node.other_fields());
  }

 private:
  Blob ContentOf(const Node& node) const { return with_values_ ? node.content() : Blob(); }

  size_t SizeUpToContent(const Node& node, const Blob& content) {
    wire::Counter counter;
    AppendUpToContent(counter, node, content);
    return counter.size;
  }

  template <typename Out>
  void AppendUpToContent(Out& out, const Node& node, const Blob& content) {
    wire::AppendField(out, NodeDef::kNameFieldNumber, node.name());
    wire::AppendField(out, NodeDef::kOpFieldNumber, node.op());
    for (const Output& edge : node.inputs()) wire::AppendField(out, NodeDef::kInputFieldNumber, spell_(edge));
    for (const Output& edge : node.controls()) wire::AppendField(out, NodeDef::kInputFieldNumber, spell_(edge));
    if (!node.device().empty()) wire::AppendField(out, NodeDef::kDeviceFieldNumber, node.device());
    // The value goes last if it has a content, and nowhere if it is not wanted.
    const Attr* apart = with_values_ && content.empty() ? nullptr : node.FindAttr(kValueAttr);
    for (const Attr* attr : node.attrs()) {
      if (attr != apart) wire::AppendField(out, NodeDef::kAttrFieldNumber, attr->encoded_entry);
    }
    if (!content.empty()) AppendValueUpToContent(out, *apart, content.size());
  }

  template <typename Out>
  static void AppendValueUpToContent(Out& out, const Attr& attr, size_t content_size) {
    constexpr int kContent = tensorflow::TensorProto::kTensorContentFieldNumber;
    const std::string_view header = wire::Find(attr.encoded_value, AttrValue::kTensorFieldNumber);
    const size_t tensor_size = header.size() + wire::FieldSize(kContent, content_size);
    const size_t value_size = wire::FieldSize(AttrValue::kTensorFieldNumber, tensor_size);
    wire::AppendHeader(out, NodeDef::kAttrFieldNumber,
                       wire::FieldSize(wire::kMapKey, attr.key.size()) + wire::FieldSize(wire::kMapValue, value_size));
    wire::AppendField(out, wire::kMapKey, attr.key);
    wire::AppendHeader(out, wire::kMapValue, value_size);
    wire::AppendHeader(out, AttrValue::kTensorFieldNumber, tensor_size);
    out.append(header);
    wire::AppendHeader(out, kContent, content_size);
  }

  const int number_;
  Spell spell_;
  const bool with_values_;
};

// Spells edges as a GraphDef does. Each result lasts until the next call.
class GraphSpelling {
 public:
  std::string_view operator()(Output source) { return source.port == 0 ? source->name() : WithPort(source); }

 private:
  std::string_view WithPort(Output source) {
    scratch_.clear();
    if (source.port == kControlPort) return scratch_.append("^").append(source->name());
    absl::StrAppend(&scratch_, source->name(), ":", source.port);
    return scratch_;
  }

  std::string scratch_;
};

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

void WriteAllButNodes(const Graph& graph, Rope& out) {
  if (const Rope library = WriteLibrary(graph.library()); library.size() > 0) {
    std::string header;
    wire::AppendHeader(header, GraphDef::kLibraryFieldNumber, library.size());
    out.Append(header);
    out.Append(library);
  }
  out.Append(graph.other_fields());
}

}  // namespace

void WriteGraph(const Graph& graph, Rope& out) {
  NodeWriter writer(GraphDef::kNodeFieldNumber, GraphSpelling());
  for (const Node& node : graph) writer.Write(node, out);
  WriteAllButNodes(graph, out);
}

Rope WriteGraph(const Graph& graph) {
  Rope out;
  WriteGraph(graph, out);
  return out;
}

size_t EncodedSize(const Graph& graph) {
  Rope rest;
  WriteAllButNodes(graph, rest);
  size_t size = rest.size();
  NodeWriter writer(GraphDef::kNodeFieldNumber, GraphSpelling());
  for (const Node& node : graph) size += writer.SizeOf(node);
  return size;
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
  NodeWriter writer(FunctionDef::kNodeDefFieldNumber, spell);
  for (const Node& node : *body.graph) {
    if (!node.IsAnyOf({"_Arg", "_Retval"})) writer.Write(node, out);
  }
  return std::make_shared<Function>(body.graph->shared_pool(), Blob(out.ToString()));
}

std::string SpellEdge(Output source) { return std::string(GraphSpelling()(source)); }

NodeDef ToNodeDef(const Node& node, bool with_value) {
  Rope out;
  NodeWriter(GraphDef::kNodeFieldNumber, GraphSpelling(), with_value).Write(node, out);
  return Parse<NodeDef>(wire::Find(out.ToString(), GraphDef::kNodeFieldNumber));
}

NodeDef ToKernelNodeDef(const Node& node) {
  NodeDef def;
  def.set_name(node.name());
  def.set_op(node.op());
  for (const Output& edge : node.inputs()) def.add_input(SpellEdge(edge));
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
