#include "cc/edit/importing.h"

#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "cc/graph/ports.h"
#include "cc/graph/proto.h"
#include "tensorflow/core/framework/function.pb.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {
namespace {

// As a shared_name, this asks TensorFlow for a resource that nothing else can name.
constexpr std::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
// Before this producer, a placeholder's empty shape meant an unknown one.
constexpr int kFirstWithScalarPlaceholders = 22;

// The attributes by which nodes find one another throughout a session.
bool IsGlobalName(std::string_view key) { return key == "shared_name" || key == "frame_name"; }

std::set<std::string> GlobalNames(const Graph& graph) {
  std::set<std::string> names;
  const auto collect = [&](const Graph& part) {
    for (const Node& node : part) {
      for (const Attr* attr : node.attrs()) {
        if (IsGlobalName(attr->key)) names.insert(attr->value->s());
      }
      if (node.attr("use_node_name_sharing").b()) names.emplace(node.name());
    }
  };
  collect(graph);
  for (const auto& function : graph.library().functions()) collect(*function->body().graph);
  names.erase("");
  names.erase(std::string(kAnonymous));
  return names;
}

class Importer {
 public:
  Importer(const Graph& from, Graph& into) : from_(from), into_(into) {
    std::set<std::string> functions, others;
    for (const auto& function : from.library().functions()) functions.emplace(function->name());
    for (const auto& function : into.library().functions()) others.emplace(function->name());
    functions_ = NewNames(functions, others);
    globals_ = NewNames(GlobalNames(from), GlobalNames(into));
  }

  NodeMap<Node*> Import() {
    for (const auto& function : from_.library().functions()) ImportFunction(*function);
    NodeMap<Node*> copies;
    // A varied name must not take that of a later node.
    for (const Node& node : from_) copies[node] = into_.Find(node.name()) ? nullptr : &ImportNode(node);
    for (const Node& node : from_) {
      if (!copies[node]) copies[node] = &ImportNode(node);
    }
    for (const Node& node : from_) {
      for (const Output& edge : node.inputs()) copies[node]->AddInput({*copies[*edge], edge.port});
      for (const Output& edge : node.controls()) copies[node]->AddControl(*copies[*edge]);
      if (node.FindAttr(kColocationAttr)) copies[node]->SetAttr(kColocationAttr, Colocation(node, copies));
    }
    return copies;
  }

 private:
  using Renaming = std::map<std::string, std::string, std::less<>>;

  static Renaming NewNames(const std::set<std::string>& names, std::set<std::string> taken) {
    Renaming renaming;
    for (const std::string& name : names) {
      if (!taken.count(name)) continue;
      std::string fresh = name;
      for (int suffix = 1; names.count(fresh) || taken.count(fresh); ++suffix) fresh = absl::StrCat(name, "_", suffix);
      renaming[name] = *taken.insert(fresh).first;
    }
    return renaming;
  }

  static std::string Renamed(const Renaming& renaming, std::string_view name) {
    const auto found = renaming.find(name);
    return found == renaming.end() ? std::string(name) : found->second;
  }

  void RenameWithin(std::string_view key, AttrValue& value) const {
    const auto rename = [&](tensorflow::NameAttrList& function) {
      function.set_name(Renamed(functions_, function.name()));
      for (auto& [nested_key, nested] : *function.mutable_attr()) RenameWithin(nested_key, nested);
    };
    if (IsGlobalName(key)) value.set_s(Renamed(globals_, value.s()));
    if (value.has_func()) rename(*value.mutable_func());
    for (int i = 0; i < value.list().func_size(); ++i) rename(*value.mutable_list()->mutable_func(i));
  }

  void ImportFunction(const Function& function) {
    auto def = Parse<tensorflow::FunctionDef>(function.encoded().view());
    def.mutable_signature()->set_name(Renamed(functions_, function.name()));
    for (auto& [key, value] : *def.mutable_attr()) RenameWithin(key, value);
    for (tensorflow::NodeDef& node : *def.mutable_node_def()) {
      node.set_op(Renamed(functions_, node.op()));
      auto& attrs = *node.mutable_attr();
      const bool shares_by_node_name = attrs.contains("use_node_name_sharing") && attrs["use_node_name_sharing"].b();
      if (shares_by_node_name && attrs["shared_name"].s().empty()) attrs["shared_name"].set_s(node.name());
      for (auto& [key, value] : attrs) RenameWithin(key, value);
    }
    into_.library().Add(std::make_shared<Function>(into_.shared_pool(), Blob(Serialize(def))));
  }

  Node& ImportNode(const Node& node) {
    const OpDef* def = node.op_info().signature();
    if (def && def->has_deprecation() && def->deprecation().version() <= into_.producer() &&
        def->deprecation().version() > from_.producer()) {
      throw Invalid("node '", node.name(), "' is a ", node.op(),
                    ", which a graph as new as the other may not have: ", def->deprecation().explanation());
    }
    if (def && !node.op_info().def() && !from_.library().Find(node.op())) into_.pool().DeclareOp(Serialize(*def));
    Node& copy = into_.Add(node.name(), Renamed(functions_, node.op()));
    copy.SetDevice(node.device());
    copy.SetOtherFields(node.other_fields());
    const std::optional<Tensor> weights = node.content().empty() ? std::nullopt : node.value();
    for (const Attr* attr : node.attrs()) {
      if (weights && attr->key == kValueAttr) continue;
      AttrValue value = node.CopyAttrWithContent(*attr);
      RenameWithin(attr->key, value);
      copy.SetAttr(attr->key, value);
    }
    if (weights) copy.SetValue(*weights);
    if (node.attr("use_node_name_sharing").b() && node.attr("shared_name").s().empty()) {
      copy.SetString("shared_name", Renamed(globals_, node.name()));
    }
    const bool is_old = from_.producer() < kFirstWithScalarPlaceholders;
    if (is_old && node.Is("Placeholder") && node.attr("shape").shape().dim().empty()) copy.SetShape("shape", {});
    return copy;
  }

  AttrValue Colocation(const Node& node, NodeMap<Node*>& copies) const {
    AttrValue value;
    auto& entries = *value.mutable_list();
    for (std::string_view entry : node.attr(kColocationAttr).list().s()) {
      const Node* target = absl::ConsumePrefix(&entry, "loc:@") ? from_.Find(entry) : nullptr;
      if (target) entries.add_s(absl::StrCat("loc:@", copies[*target]->name()));
    }
    return value;
  }

  const Graph& from_;
  Graph& into_;
  Renaming functions_, globals_;
};

}  // namespace

NodeMap<Node*> ImportGraph(const Graph& from, Graph& into) { return Importer(from, into).Import(); }

}  // namespace graph_transforms
