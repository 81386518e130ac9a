#include "cc/graph/reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "cc/graph/ports.h"
#include "cc/graph/wire.h"
#include "tensorflow/core/framework/function.pb.h"
#include "tensorflow/core/framework/graph.pb.h"
#include "tensorflow/core/framework/node_def.pb.h"

namespace graph_transforms {

using tensorflow::FunctionDef;
using tensorflow::GraphDef;
using tensorflow::NodeDef;

// Adds encoded nodes to a graph. Their names and weights stay where they are, in the source.
class GraphReader {
 public:
  GraphReader(Graph& graph, Blob source) : graph_(graph), source_(std::move(source)) {
    graph_.pool().KeepAlive(source_);
  }

  // Reads the nodes in field `number` of the source, and returns its other fields.
  std::vector<wire::Field> ReadNodes(int number) {
    std::vector<std::string_view> nodes;
    std::vector<wire::Field> others;
    wire::Reader reader(source_.view());
    for (wire::Field field; reader.Next(field);) {
      if (field.Is(number)) {
        nodes.push_back(field.payload);
      } else {
        others.push_back(field);
      }
    }
    graph_.by_id_.reserve(nodes.size());
    graph_.by_name_.reserve(nodes.size());
    edges_.reserve(2 * nodes.size());
    for (std::string_view node : nodes) ReadNode(node);
    return others;
  }

  // Each edge as (reader, spelling of the source). They wait until every node is known.
  const std::vector<std::pair<Node*, std::string_view>>& edges() const { return edges_; }

 private:
  void ReadNode(std::string_view encoded) {
    Node& node = graph_.NewNode({}, no_op_, nullptr);
    std::string other_fields;
    wire::Reader reader(encoded);
    for (wire::Field field; reader.Next(field);) {
      if (field.Is(NodeDef::kAttrFieldNumber)) {
        node.SetEncodedAttr(field.payload, source_);
      } else if (field.Is(NodeDef::kInputFieldNumber)) {
        edges_.emplace_back(&node, field.payload);
      } else if (field.Is(NodeDef::kNameFieldNumber)) {
        node.name_ = field.payload;
      } else if (field.Is(NodeDef::kOpFieldNumber)) {
        node.op_ = &graph_.pool().GetOp(field.payload);
      } else if (field.Is(NodeDef::kDeviceFieldNumber)) {
        node.device_ = field.payload;
      } else {
        other_fields.append(field.whole);
      }
    }
    if (!other_fields.empty()) node.SetOtherFields(other_fields);
    if (node.name().empty()) throw Invalid("node number ", node.id() + 1, " has no name");
    if (node.op().empty()) throw Invalid("node '", node.name(), "' has no op");
    if (!graph_.by_name_.emplace(node.name(), &node).second) {
      throw Invalid("two nodes are named '", node.name(), "'; give one of them another name");
    }
  }

  Graph& graph_;
  const Blob source_;
  const Op& no_op_ = graph_.pool().GetOp("");
  std::vector<std::pair<Node*, std::string_view>> edges_;
};

namespace {

void Connect(Node& reader, Output source) {
  if (source.port == kControlPort) {
    reader.AddControl(*source);
  } else {
    reader.AddInput(source);
  }
}

void ReadLibrary(Graph& graph, const Blob& encoded) {
  wire::Reader reader(encoded.view());
  for (wire::Field field; reader.Next(field);) {
    if (field.Is(tensorflow::FunctionDefLibrary::kFunctionFieldNumber)) {
      graph.library().Add(std::make_shared<Function>(graph.shared_pool(), encoded.Slice(field.payload)));
    } else {
      graph.library().other_fields.append(field.whole);
    }
  }
}

// Finds what a function body means by "argument", "node:output_name:index" or "^node".
class BodyNames {
 public:
  explicit BodyNames(FunctionBody& body) : body_(body) {}

  void AddArgument(std::string_view name, Node& node) { arguments_[name] = &node; }

  std::optional<Output> Resolve(std::string_view text) {
    const bool control = absl::ConsumePrefix(&text, "^");
    const std::vector<std::string_view> parts = absl::StrSplit(text.empty() ? "" : text, ':');
    const auto argument = arguments_.find(parts[0]);
    Node* node = body_.graph->Find(parts[0]);
    if (control && node) return Output(*node, kControlPort);
    if (parts.size() == 1 && argument != arguments_.end()) return Output(*argument->second, control ? kControlPort : 0);
    int index = 0;
    if (node && parts.size() == 3 && absl::SimpleAtoi(parts[2], &index)) {
      if (const std::optional<int> port = PortNamed(*node, parts[1], index)) return Output(*node, *port);
    }
    body_.problem = node && !node->op_info().signature()
                        ? absl::StrCat("it uses the unknown op ", node->op(), " (load that with --load_library)")
                        : absl::StrCat("its edge '", text, "' cannot be resolved");
    return std::nullopt;
  }

 private:
  FunctionBody& body_;
  absl::flat_hash_map<std::string_view, Node*> arguments_;
};

}  // namespace

std::unique_ptr<Graph> ReadGraph(const Blob& encoded, DanglingEdges* dangling, std::shared_ptr<Pool> pool) {
  auto graph = std::make_unique<Graph>(std::move(pool));
  GraphReader reader(*graph, encoded);
  std::string other_fields;
  for (const wire::Field& field : reader.ReadNodes(GraphDef::kNodeFieldNumber)) {
    if (field.Is(GraphDef::kLibraryFieldNumber)) {
      ReadLibrary(*graph, encoded.Slice(field.payload));
    } else {
      other_fields.append(field.whole);
    }
  }
  graph->SetOtherFields(std::move(other_fields));
  for (const auto& [node, text] : reader.edges()) {
    const TensorName name = TensorName::Parse(text);
    if (Node* source = graph->Find(name.node)) {
      Connect(*node, {*source, name.port});
    } else if (dangling) {
      dangling->emplace_back(text, node->name());
    } else {
      throw Invalid("node '", node->name(), "' reads '", text, "', but the graph has no node '", name.node, "'");
    }
  }
  return graph;
}

bool LooksLikeGraph(std::string_view encoded) try {
  wire::Reader reader(encoded);
  for (wire::Field field; reader.Next(field);) {
    if (field.number != GraphDef::kNodeFieldNumber) continue;
    const std::string_view op = wire::Find(field.payload, NodeDef::kOpFieldNumber);
    return !op.empty() && std::all_of(op.begin(), op.end(), absl::ascii_isgraph);
  }
  return false;
} catch (const Error&) {
  return false;
}

FunctionBody ReadFunctionBody(std::shared_ptr<Pool> pool, const Function& function) try {
  FunctionBody body;
  body.graph = std::make_unique<Graph>(std::move(pool));
  Graph& graph = *body.graph;
  GraphReader reader(graph, function.encoded());
  const std::vector<wire::Field> fields = reader.ReadNodes(FunctionDef::kNodeDefFieldNumber);

  const auto add_end = [&](const OpDef::ArgDef& declared, std::string_view op) {
    if (!declared.number_attr().empty() || !declared.type_list_attr().empty()) {
      body.problem = absl::StrCat("'", declared.name(), "' in its signature is a list");
    }
    return &graph.Add(absl::StrCat("_", op, "/", declared.name()), op).SetType("T", declared.type());
  };
  BodyNames names(body);
  for (const OpDef::ArgDef& argument : function.signature().input_arg()) {
    names.AddArgument(argument.name(), *body.arguments.emplace_back(add_end(argument, "_Arg")));
  }
  for (const auto& [node, text] : reader.edges()) {
    if (const std::optional<Output> source = names.Resolve(text)) Connect(*node, *source);
  }

  absl::flat_hash_map<std::string_view, std::string_view> returned;
  for (const wire::Field& field : fields) {
    if (field.Is(FunctionDef::kRetFieldNumber)) {
      returned[wire::Find(field.payload, wire::kMapKey)] = wire::Find(field.payload, wire::kMapValue);
    } else if (field.Is(FunctionDef::kControlRetFieldNumber)) {
      const auto source = names.Resolve(absl::StrCat("^", wire::Find(field.payload, wire::kMapValue)));
      if (source) body.control_results.emplace_back(wire::Find(field.payload, wire::kMapKey), source->node);
    }
  }
  std::sort(body.control_results.begin(), body.control_results.end(),
            [](const auto& a, const auto& b) { return a.first < b.first; });
  for (const OpDef::ArgDef& result : function.signature().output_arg()) {
    Node& node = *body.results.emplace_back(add_end(result, "_Retval"));
    if (const std::optional<Output> source = names.Resolve(returned[result.name()])) Connect(node, *source);
  }
  return body;
} catch (const Error& error) {
  throw error.Within(absl::StrCat("function '", function.name(), "'"));
}

}  // namespace graph_transforms
