#include "cc/graph/writer.h"

#include <algorithm>

#include "absl/strings/ascii.h"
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

// Rewrites the arguments and results of a FunctionDef to be those of a body.
class SignatureWriter {
 public:
  SignatureWriter(FunctionDef& function, const FunctionBody& body) : function_(function), old_(function), body_(body) {
    for (const OpDef::ArgDef& argument : old_.signature().input_arg()) taken_.insert(argument.name());
    for (const OpDef::ArgDef& result : old_.signature().output_arg()) taken_.insert(result.name());
  }

  void Write() {
    OpDef& signature = *function_.mutable_signature();
    signature.clear_input_arg();
    signature.clear_output_arg();
    function_.clear_arg_attr();
    function_.clear_resource_arg_unique_id();
    if (body_.arguments.size() != static_cast<size_t>(old_.signature().input_arg_size())) ForgetInputShapes();
    for (const Node* node : body_.arguments) AddArgument(*node);
    for (const Node* node : body_.results) Declare(*signature.add_output_arg(), *node, old_.signature().output_arg());

    const auto is_stateful = [](const Node* node) {
      return !node->IsAnyOf({"_Arg", "_Retval"}) && (!node->op_info().def() || node->op_info().def()->is_stateful());
    };
    const std::vector<Node*> nodes = body_.graph->Nodes();
    if (std::none_of(nodes.begin(), nodes.end(), is_stateful)) signature.set_is_stateful(false);
  }

 private:
  void AddArgument(const Node& node) {
    OpDef& signature = *function_.mutable_signature();
    const int index = signature.input_arg_size();
    const std::optional<int> old = Declare(*signature.add_input_arg(), node, old_.signature().input_arg());
    if (old && old_.arg_attr().contains(*old)) (*function_.mutable_arg_attr())[index] = old_.arg_attr().at(*old);
    if (old && old_.resource_arg_unique_id().contains(*old)) {
      (*function_.mutable_resource_arg_unique_id())[index] = old_.resource_arg_unique_id().at(*old);
    }
    const Attr* shape = node.FindAttr(kOutputShapesAttr);
    if (shape) (*(*function_.mutable_arg_attr())[index].mutable_attr())[kOutputShapesAttr] = *shape->value;
    if (shape || old != index) ForgetInputShapes();
  }

  // Returns the old position, if what was declared there still holds.
  std::optional<int> Declare(OpDef::ArgDef& declared, const Node& node,
                             const google::protobuf::RepeatedPtrField<OpDef::ArgDef>& old) {
    const Attr* index = node.FindAttr("index");
    const DataType dtype = node.attr("T").type();
    if (index && old[index->value->i()].type() == dtype) {
      declared = old[index->value->i()];
      return index->value->i();
    }
    declared.set_name(index ? old[index->value->i()].name() : NewName(node));
    declared.set_type(dtype);
    return std::nullopt;
  }

  // A signature allows fewer characters than a node's name does.
  std::string NewName(const Node& node) {
    std::string stem = absl::AsciiStrToLower(node.name());
    std::replace_if(stem.begin(), stem.end(), [](char c) { return !absl::ascii_isalnum(c); }, '_');
    if (!absl::ascii_isalpha(stem.front())) stem.insert(0, "x");
    std::string name = stem;
    const auto names_another = [&] { return body_.graph->Find(name) && body_.graph->Find(name) != &node; };
    for (int suffix = 1; names_another() || !taken_.insert(name).second; ++suffix) {
      name = absl::StrCat(stem, "_", suffix);
    }
    return name;
  }

  void ForgetInputShapes() { function_.mutable_attr()->erase("_input_shapes"); }

  FunctionDef& function_;
  const FunctionDef old_;
  const FunctionBody& body_;
  absl::flat_hash_set<std::string> taken_;
};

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
  signature.set_name(std::string(name));

  SignatureWriter(shell, body).Write();
  NodeMap<std::string_view> argument_names;
  for (size_t i = 0; i < body.arguments.size(); ++i) argument_names[*body.arguments[i]] = signature.input_arg(i).name();
  const auto spell = [&](Output source) {
    const std::string_view node = source->Is("_Arg") ? argument_names[*source] : source->name();
    if (source.port == kControlPort) return absl::StrCat("^", node);
    if (source->Is("_Arg")) return std::string(node);
    if (const std::optional<std::string> port = NameOfPort(source)) return absl::StrCat(node, ":", *port);
    throw Invalid("node '", node, "' in function '", name, "' has no output ", source.port);
  };
  shell.clear_ret();
  for (int i = 0; i < signature.output_arg_size(); ++i) {
    (*shell.mutable_ret())[signature.output_arg(i).name()] = spell(body.results[i]->input(0));
  }

  signature.clear_control_output();
  shell.clear_control_ret();
  for (const auto& [key, node] : body.control_results) {
    signature.add_control_output(std::string(key));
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
  def.set_name(std::string(node.name()));
  def.set_op(std::string(node.op()));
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
