#include "cc/graph/reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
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

namespace {

bool TryToConnect(Node& reader, std::string_view input) {
  const TensorName name = TensorName::Parse(input);
  Node* source = reader.graph().Find(name.node);
  if (source) reader.AddEdge({*source, name.port});
  return source;
}

}  // namespace

// Adds encoded nodes to a graph. Their weights stay where they are, in the source.
class GraphReader {
 public:
  // A function body spells its edges in another way, so they are all left pending.
  enum Kind { kGraph, kFunctionBody };

  GraphReader(Graph& graph, Blob source, Kind kind) : graph_(graph), source_(std::move(source)), kind_(kind) {}

  // Reads the nodes of the source, and returns its other fields.
  std::vector<wire::Field> ReadNodes() {
    const int number = kind_ == kGraph ? int{GraphDef::kNodeFieldNumber} : int{FunctionDef::kNodeDefFieldNumber};
    std::vector<wire::Field> others;
    size_t count = 0;
    wire::Field field;
    for (wire::Reader reader(source_.view()); reader.Next(field);) {
      count += field.Is(number);
      if (!field.Is(number)) others.push_back(field);
    }
    graph_.by_name_.reserve(count);
    for (wire::Reader reader(source_.view()); reader.Next(field);) {
      if (field.Is(number)) ReadNode(field.payload);
    }
    return others;
  }

  // The edges that had to wait until every node is known, as (reader, spelling of the source).
  const std::vector<std::pair<Node*, std::string_view>>& pending_edges() const { return pending_edges_; }

 private:
  void ReadNode(std::string_view encoded) {
    Pool& pool = graph_.pool();
    AttrList attrs;
    std::string_view name, op, device, content;
    std::string other_fields;
    inputs_.clear();
    wire::Reader reader(encoded);
    for (wire::Field field; reader.Next(field);) {
      if (field.Is(NodeDef::kAttrFieldNumber)) {
        const auto [attr, attr_content] = pool.GetAttrAndContent(field.payload);
        PutAttr(attrs, *attr);
        if (attr->key == kValueAttr) content = attr_content;
      } else if (field.Is(NodeDef::kInputFieldNumber)) {
        inputs_.push_back(field.payload);
      } else if (field.Is(NodeDef::kNameFieldNumber)) {
        name = field.payload;
      } else if (field.Is(NodeDef::kOpFieldNumber)) {
        op = field.payload;
      } else if (field.Is(NodeDef::kDeviceFieldNumber)) {
        device = pool.GetDevice(field.payload);
      } else {
        other_fields.append(field.whole);
      }
    }
    if (name.empty()) throw Invalid("node number ", graph_.size() + 1, " has no name");
    if (op.empty()) throw Invalid("node '", name, "' has no op");
    Node& node = graph_.NewNode(op, /*place=*/nullptr);
    node.device_ = device;
    node.attrs_ = std::move(attrs);
    if (!graph_.TryName(node, name)) {
      throw Invalid("two nodes are named '", name, "'; give one of them another name");
    }
    if (!content.empty()) node.content_ = source_.Slice(content);
    node.SetOtherFields(other_fields);

    // Most graphs list a node after those that it reads, which are then still in the cache. No edge overtakes a
    // pending one, so each node's uses are in the order of the file.
    auto input = inputs_.begin();
    while (kind_ == kGraph && pending_edges_.empty() && input != inputs_.end() && TryToConnect(node, *input)) ++input;
    for (; input != inputs_.end(); ++input) pending_edges_.emplace_back(&node, *input);
  }

  Graph& graph_;
  const Blob source_;
  const Kind kind_;
  std::vector<std::string_view> inputs_;
  std::vector<std::pair<Node*, std::string_view>> pending_edges_;
};

namespace {

void ReadLibrary(Graph& graph, const Blob& encoded) {
  wire::Reader reader(encoded.view());
  for (wire::Field field; reader.Next(field);) {
    if (field.Is(tensorflow::FunctionDefLibrary::kFunctionFieldNumber)) {
      const auto function = std::make_shared<Function>(graph.shared_pool(), encoded.Slice(field.payload));
      // One InplaceAdd or the like limits what may be rewritten anywhere. Reading the body tells the pool of its ops.
      if (absl::StrContains(field.payload, "Inplace")) function->body();
      graph.library().Add(function);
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

std::unique_ptr<Graph> ReadGraph(const Blob& encoded, DanglingEdges* dangling) {
  auto graph = std::make_unique<Graph>();
  GraphReader reader(*graph, encoded, GraphReader::kGraph);
  std::string other_fields;
  for (const wire::Field& field : reader.ReadNodes()) {
    if (field.Is(GraphDef::kLibraryFieldNumber)) {
      ReadLibrary(*graph, encoded.Slice(field.payload));
    } else {
      other_fields.append(field.whole);
    }
  }
  graph->SetOtherFields(std::move(other_fields));
  for (const auto& [node, text] : reader.pending_edges()) {
    if (TryToConnect(*node, text)) continue;
    if (!dangling) {
      throw Invalid("node '", node->name(), "' reads '", text, "', but the graph has no node '",
                    TensorName::Parse(text).node, "'");
    }
    dangling->emplace_back(text, node->name());
  }
  encoded.Evict();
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
  GraphReader reader(graph, function.encoded(), GraphReader::kFunctionBody);
  const std::vector<wire::Field> fields = reader.ReadNodes();

  const auto add_end = [&](const OpDef::ArgDef& declared, std::string_view op, std::vector<Node*>& ends) -> Node& {
    if (!declared.number_attr().empty() || !declared.type_list_attr().empty()) {
      body.problem = absl::StrCat("'", declared.name(), "' in its signature is a list");
    }
    Node& node = graph.Add(op == "_Arg" ? declared.name() : absl::StrCat(declared.name(), "/result"), op);
    node.SetType("T", declared.type()).SetInt("index", ends.size());
    return *ends.emplace_back(&node);
  };
  BodyNames names(body);
  for (const OpDef::ArgDef& argument : function.signature().input_arg()) {
    names.AddArgument(argument.name(), add_end(argument, "_Arg", body.arguments));
  }
  for (const auto& [node, text] : reader.pending_edges()) {
    if (const std::optional<Output> source = names.Resolve(text)) node->AddEdge(*source);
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
    Node& node = add_end(result, "_Retval", body.results);
    if (const std::optional<Output> source = names.Resolve(returned[result.name()])) node.AddEdge(*source);
  }
  return body;
} catch (const Error& error) {
  throw error.Within(absl::StrCat("function '", function.name(), "'"));
}

}  // namespace graph_transforms
