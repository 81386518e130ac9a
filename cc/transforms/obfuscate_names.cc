#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cc/graph/proto.h"
#include "cc/passes/provenance.h"
#include "cc/passes/prune.h"
#include "cc/pipeline/registry.h"
#include "tensorflow/core/framework/graph.pb.h"

namespace graph_transforms {
namespace {

std::string Base62(int64_t number) {
  constexpr std::string_view kDigits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string text;
  do {
    text.insert(text.begin(), kDigits[number % kDigits.size()]);
  } while ((number /= kDigits.size()) > 0);
  return text;
}

using Names = absl::flat_hash_map<std::string, std::string>;

// Attributes that only describe, or serve training.
constexpr std::string_view kTellingAttrs[] = {"_user_specified_name",  "_original_func_name",    "_gradient_op_type",
                                              "forward_function_name", "backward_function_name", "debug_name"};

std::string Renamed(const Names& names, std::string_view name) {
  const auto found = names.find(name);
  return found == names.end() ? std::string(name) : found->second;
}

// What becomes of the names that mean the same in the graph and in every function.
struct SharedNames {
  explicit SharedNames(const Library& library) {
    for (const auto& function : library.functions()) {
      functions[function->name()] = OpaqueName(function->encoded().view());
      Names& own = results[function->name()];
      for (const auto& result : function->signature().output_arg())
        own.emplace(result.name(), absl::StrCat("r", own.size()));
    }
  }

  // Returns whether the attribute has changed.
  bool Obfuscate(std::string_view key, AttrValue& value) const {
    constexpr std::string_view kAnonymous =
        "cd2c89b7-88b7-44c8-ad83-06c2a9158347";  // TensorFlow's "share with no one".
    const bool is_name = key == "shared_name" && !value.s().empty() && value.s() != kAnonymous;
    if (is_name) value.set_s(OpaqueName(value.s()));
    if (value.has_func()) Obfuscate(*value.mutable_func());
    for (int i = 0; i < value.list().func_size(); ++i) Obfuscate(*value.mutable_list()->mutable_func(i));
    return is_name || value.has_func() || value.list().func_size() > 0;
  }
  void Obfuscate(tensorflow::NameAttrList& call) const {
    call.set_name(Renamed(functions, call.name()));
    Obfuscate(*call.mutable_attr());
  }
  void Obfuscate(google::protobuf::Map<std::string, AttrValue>& attrs) const {
    for (const std::string_view key : kTellingAttrs) attrs.erase(std::string(key));
    for (auto& [key, value] : attrs) Obfuscate(key, value);
  }

  Names functions;
  absl::flat_hash_map<std::string, Names> results;  // By the function's old name.
};

void ObfuscateFunction(tensorflow::FunctionDef& function, const SharedNames& shared) {
  OpDef& signature = *function.mutable_signature();
  const Names& results = shared.results.at(signature.name());
  Names local, op_of;
  const auto rename = [&](std::string& name) {
    name = local.emplace(name, absl::StrCat("n", local.size())).first->second;
  };
  for (auto& argument : *signature.mutable_input_arg()) rename(*argument.mutable_name());
  for (auto& node : *function.mutable_node_def()) {
    op_of[node.name()] = node.op();
    rename(*node.mutable_name());
  }
  // An edge is "argument", "^node" or "node:result:index".
  const auto respelt = [&](std::string_view edge) {
    const std::string_view mark = absl::ConsumePrefix(&edge, "^") ? "^" : "";
    std::vector<std::string> parts = absl::StrSplit(edge, ':');
    const auto callee = shared.results.find(op_of[parts[0]]);
    if (parts.size() > 1 && callee != shared.results.end()) parts[1] = Renamed(callee->second, parts[1]);
    parts[0] = Renamed(local, parts[0]);
    return absl::StrCat(mark, absl::StrJoin(parts, ":"));
  };
  for (auto& node : *function.mutable_node_def()) {
    node.set_op(Renamed(shared.functions, node.op()));
    for (std::string& edge : *node.mutable_input()) edge = respelt(edge);
    node.clear_experimental_debug_info();
    shared.Obfuscate(*node.mutable_attr());
    if (!node.attr().contains("_class")) continue;
    for (std::string& peer : *node.mutable_attr()->at("_class").mutable_list()->mutable_s())
      peer = "loc:@" + Renamed(local, absl::StripPrefix(peer, "loc:@"));
  }
  for (auto& result : *signature.mutable_output_arg()) result.set_name(results.at(result.name()));
  for (const auto& [key, edge] : std::exchange(*function.mutable_ret(), {}))
    (*function.mutable_ret())[Renamed(results, key)] = respelt(edge);
  auto old_controls = std::exchange(*function.mutable_control_ret(), {});
  for (std::string& key : *signature.mutable_control_output()) {
    const std::string node = Renamed(local, old_controls[key]);
    key = absl::StrCat("c", function.control_ret_size());
    (*function.mutable_control_ret())[key] = node;
  }
  for (auto& [index, argument] : *function.mutable_arg_attr()) shared.Obfuscate(*argument.mutable_attr());
  shared.Obfuscate(*function.mutable_attr());
  signature.set_name(shared.functions.at(signature.name()));
  signature.clear_summary();
  signature.clear_description();
}

void ObfuscateLibrary(Graph& graph, const SharedNames& shared) {
  Library library;
  for (const auto& function : graph.library().functions()) {
    auto def = Parse<tensorflow::FunctionDef>(function->encoded().view());
    ObfuscateFunction(def, shared);
    library.Add(std::make_shared<Function>(graph.shared_pool(), Blob(Serialize(def))));
  }
  auto rest = Parse<tensorflow::FunctionDefLibrary>(graph.library().other_fields);
  rest.clear_registered_gradients();
  for (auto& pair : *rest.mutable_gradient()) {
    pair.set_function_name(Renamed(shared.functions, pair.function_name()));
    pair.set_gradient_func(Renamed(shared.functions, pair.gradient_func()));
  }
  library.other_fields = Serialize(rest);
  graph.library() = std::move(library);
}

// The other places that spell out the old names.
void ForgetOldNames(Graph& graph) {
  graph.library().KeepOnlyNeededBy(graph);
  DropSourcePaths(graph);
  const SharedNames shared(graph.library());
  ObfuscateLibrary(graph, shared);
  absl::flat_hash_map<std::string_view, int> frames;
  for (Node& node : graph) {
    if (!node.other_fields().empty()) {
      node.SetOtherFields(wire::Without(node.other_fields(), tensorflow::NodeDef::kExperimentalDebugInfoFieldNumber));
    }
    if (shared.functions.contains(node.op())) node.SetOp(shared.functions.at(node.op()));
    for (const Attr* attr : AttrList(node.attrs().begin(), node.attrs().end())) {
      if (std::count(std::begin(kTellingAttrs), std::end(kTellingAttrs), attr->key) > 0) {
        node.RemoveAttr(attr->key);
      } else if (attr->key == "shared_name" || !shared.functions.empty()) {
        if (AttrValue value = *attr->value; shared.Obfuscate(attr->key, value)) node.SetAttr(attr->key, value);
      }
    }
    if (!IsEnter(node)) continue;
    // A functional While names its frame after itself, so these must not look like node names.
    const int frame = frames.emplace(node.attr("frame_name").s(), frames.size()).first->second;
    node.SetString("frame_name", absl::StrCat("_", frame));
  }
}

void ObfuscateNames(TransformFuncContext&, Rewriter& rw) {
  Graph& graph = rw.graph();
  if (!graph.interface().empty(Interface::kOutputs)) RequireListedNodes(graph);
  absl::flat_hash_set<std::string_view> kept;
  for (const Node& node : graph) {
    if (node.listed()) kept.insert(node.name());
  }
  int64_t number = 0;
  graph.RenameAll([&](const Node& node) {
    if (node.listed()) return std::string(node.name());
    std::string name;
    do {
      name = Base62(number++);
    } while (kept.contains(name));
    return name;
  });
  ForgetOldNames(graph);
}

REGISTER_GRAPH_TRANSFORM("obfuscate_names", ObfuscateNames)
    .Help(
        "Gives every node but the inputs and outputs a short, meaningless name, and drops debug information and "
        "unused functions. The other functions, their nodes, and shared tables and variables are renamed too.");

}  // namespace
}  // namespace graph_transforms
