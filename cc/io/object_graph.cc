#include "cc/io/object_graph.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "cc/graph/ports.h"
#include "cc/graph/proto.h"
#include "cc/io/model.h"
#include "cc/io/outline.h"
#include "tensorflow/core/protobuf/trackable_object_graph.pb.h"

namespace graph_transforms {
namespace {

namespace tf = tensorflow;
using tf::StructuredValue;

// A constant of this size is passed to the functions, so that the file holds it once.
constexpr size_t kSmallestSharedConstant = 4 << 10;
// Signatures repeat the nodes that they share, and sessions have to read that too.
constexpr size_t kMostCopiesOfGraph = 4, kSpareNodes = 2000;

constexpr char kKerasEndpoint[] = "serve";

bool IsResource(const Node& node) {
  return node.Is("VarHandleOp") || (absl::StrContains(node.op(), "HashTable") && absl::EndsWith(node.op(), "V2"));
}

// Whether Python takes the key for a parameter's name as it stands.
bool IsParameterName(std::string_view key) {
  return !key.empty() && absl::ascii_isalpha(key.front()) &&
         std::all_of(key.begin(), key.end(), [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

void AddSpec(StructuredValue& dict, const std::string& key, DataType dtype, const PartialShape& shape) {
  tf::TensorSpecProto& spec = *(*dict.mutable_dict_value()->mutable_fields())[key].mutable_tensor_spec_value();
  spec.set_name(key);
  spec.set_dtype(dtype);
  SetShape(*spec.mutable_shape(), shape);
}

// What inspect.getfullargspec would say. A lone input may be given by position.
tf::FunctionSpec Parameters(const std::vector<std::string>& keys, const tf::SignatureDef& signature) {
  StructuredValue none, no_names, names, defaults;
  none.mutable_none_value();
  no_names.mutable_list_value();
  names.mutable_list_value();
  defaults.mutable_dict_value();
  for (const std::string& key : keys) {
    names.mutable_list_value()->add_values()->set_string_value(key);
    if (!signature.defaults().contains(key)) continue;
    *(*defaults.mutable_dict_value()->mutable_fields())[key].mutable_tensor_value() = signature.defaults().at(key);
  }
  const bool by_position = keys.size() == 1 && signature.defaults().empty();
  const std::pair<const char*, const StructuredValue&> fields[] = {{"args", by_position ? names : no_names},
                                                                   {"varargs", none},
                                                                   {"varkw", none},
                                                                   {"defaults", none},
                                                                   {"kwonlyargs", by_position ? no_names : names},
                                                                   {"kwonlydefaults", defaults},
                                                                   {"annotations", none}};
  tf::FunctionSpec spec;
  tf::NamedTupleValue& tuple = *spec.mutable_fullargspec()->mutable_named_tuple_value();
  tuple.set_name("FullArgSpec");
  for (const auto& [key, value] : fields) {
    tf::PairValue& pair = *tuple.add_values();
    pair.set_key(key);
    *pair.mutable_value() = value;
  }
  *spec.mutable_input_signature() = none;
  return spec;
}

// For a function with no inputs and no results.
tf::SavedConcreteFunction NoArguments() {
  tf::SavedConcreteFunction types;
  tf::TupleValue& arguments = *types.mutable_canonicalized_input_signature()->mutable_tuple_value();
  arguments.add_values()->mutable_tuple_value();
  arguments.add_values()->mutable_dict_value();
  types.mutable_output_signature()->mutable_none_value();
  return types;
}

class ObjectGraph {
 public:
  struct Unfit {};  // Thrown when the model has no such form.

  Library library;
  tf::SavedObjectGraph objects;
  tf::TrackableObjectGraph checkpoint;  // The objects that have values, again.

  ObjectGraph(Graph& graph, const std::vector<WeightVariable>& weights, const tf::MetaGraphDef& meta)
      : library(graph.library()), graph_(graph), nodes_left_(kMostCopiesOfGraph * graph.size() + kSpareNodes) {
    AddContainer("_generic_user_object");
    const int signatures = AddContainer("signature_map");
    AddChild(kRoot, "signatures", signatures);
    checkpoint.add_nodes();
    for (const WeightVariable& weight : weights) AddVariable(weight);
    for (int index = 0; index < meta.asset_file_def_size(); ++index) {
      const Output path = graph.GetTensor(meta.asset_file_def(index).tensor_info().name(), "asset");
      assets_.insert(path.node);
      AddStandIn(*path, "asset").mutable_asset()->set_asset_file_def_index(index);
    }
    for (const auto& [key, signature] : std::map(meta.signature_def().begin(), meta.signature_def().end()))
      AddChild(signatures, key, AddSignature(signature));
    MarkKerasExport(objects.nodes(signatures));
    AddInitializer();
  }

 private:
  static constexpr int kRoot = 0;

  int last() const { return objects.nodes_size() - 1; }

  void AddChild(int parent, const std::string& name, int child) {
    auto& edge = *objects.mutable_nodes(parent)->add_children();
    edge.set_local_name(name);
    edge.set_node_id(child);
  }

  int AddContainer(const char* kind) {
    tf::SavedUserObject& object = *objects.add_nodes()->mutable_user_object();
    object.set_identifier(kind);
    object.mutable_version()->set_producer(1);
    object.mutable_version()->set_min_consumer(1);
    return last();
  }

  // The object that functions are given in place of the node.
  tf::SavedObject& AddStandIn(const Node& node, std::string_view kind) {
    tf::SavedObject& object = *objects.add_nodes();
    object_of_[&node] = last();
    AddChild(kRoot, absl::StrCat("_", kind, "_", last()), last());
    return object;
  }

  void AddVariable(const WeightVariable& weight) {
    tf::SavedVariable& variable = *AddStandIn(*weight.handle, "weight").mutable_variable();
    variable.set_name(std::string(weight.handle->name()));
    variable.set_dtype(weight.value.dtype());
    SetShape(*variable.mutable_shape(), weight.value.dims());

    auto& edge = *checkpoint.mutable_nodes(kRoot)->add_children() = *objects.nodes(kRoot).children().rbegin();
    edge.set_node_id(checkpoint.nodes_size());
    auto& value = *checkpoint.add_nodes()->add_attributes();
    value.set_name("VARIABLE_VALUE");
    value.set_checkpoint_key(weight.key);
  }

  int ObjectOf(Node& node) {
    if (const auto found = object_of_.find(&node); found != object_of_.end()) return found->second;
    if (node.Is("Const")) {
      AddStandIn(node, "constant").mutable_constant()->set_operation(std::string(node.name()));
      return last();
    }
    AddStandIn(node, "resource").mutable_resource();
    const int resource = resources_.emplace_back(last());
    tf::SavedConcreteFunction types = NoArguments();
    types.mutable_output_signature()->mutable_tensor_spec_value()->set_dtype(tf::DT_RESOURCE);
    AddMethod(resource, "_create_resource",
              AddFunction(OutlineFunction({}, {node}, [](const Node&) { return false; }), types));
    return resource;
  }

  std::optional<Outline> Outlined(const std::vector<Node*>& inputs, const std::vector<Output>& results) {
    return OutlineFunction(inputs, results, [&](const Node& node) {
      if (IsResource(node) || assets_.contains(&node)) return true;
      return node.Is("Const") && node.controls().empty() && node.stored_bytes() >= kSmallestSharedConstant;
    });
  }

  // Returns the function's name.
  std::string AddFunction(std::optional<Outline> outline, tf::SavedConcreteFunction types) {
    if (!outline) throw Unfit();
    for (Node* capture : outline->captures) types.add_bound_inputs(ObjectOf(*capture));
    const auto [entry, is_new] = names_.try_emplace({Serialize(outline->function), Serialize(types)});
    if (!is_new) return entry->second;
    if ((nodes_left_ -= outline->function.node_def_size()) < 0) throw Unfit();
    const std::string name = entry->second = library.FreeName(absl::StrCat("__inference_serve_", names_.size()));
    outline->function.mutable_signature()->set_name(name);
    library.Add(std::make_shared<Function>(graph_.shared_pool(), Blob(Serialize(outline->function))));
    (*objects.mutable_concrete_functions())[name] = std::move(types);
    return name;
  }

  void AddMethod(int owner, const std::string& name, const std::string& function) {
    tf::SavedFunction& method = *objects.add_nodes()->mutable_function();
    method.add_concrete_functions(function);
    *method.mutable_function_spec() = Parameters({}, {});
    AddChild(owner, name, last());
  }

  Output TensorOf(const tf::TensorInfo& info) const {
    if (!info.has_name()) throw Unfit();  // It is sparse or ragged.
    return graph_.GetTensor(info.name(), "signature's tensor");
  }

  int AddSignature(const tf::SignatureDef& signature) {
    tf::SavedConcreteFunction types = NoArguments();
    StructuredValue& keywords =
        *types.mutable_canonicalized_input_signature()->mutable_tuple_value()->mutable_values(1);
    std::vector<std::string> keys;
    std::vector<Node*> inputs;
    std::vector<Output> results;
    // Python flattens a dictionary in the order of its keys.
    for (const auto& [key, info] : std::map(signature.inputs().begin(), signature.inputs().end())) {
      const Node& input = *inputs.emplace_back(TensorOf(info).node);
      AddSpec(keywords, keys.emplace_back(key), input.attr("dtype").type(), DeclaredShape(input));
    }
    for (const auto& [key, info] : std::map(signature.outputs().begin(), signature.outputs().end())) {
      results.push_back(TensorOf(info));
      AddSpec(*types.mutable_output_signature(), key, WithoutRef(info.dtype()),
              info.has_tensor_shape() ? ShapeOf(info.tensor_shape()) : std::nullopt);
    }
    if (results.empty()) throw Unfit();
    const std::string function = AddFunction(Outlined(inputs, results), types);

    tf::SavedBareConcreteFunction& object = *objects.add_nodes()->mutable_bare_concrete_function();
    object.set_concrete_function_name(function);
    object.mutable_argument_keywords()->Assign(keys.begin(), keys.end());
    object.set_allowed_positional_arguments(keys.size() == 1);
    if (std::all_of(keys.begin(), keys.end(), IsParameterName))
      *object.mutable_function_spec() = Parameters(keys, signature);
    return last();
  }

  void MarkKerasExport(const tf::SavedObject& signatures) {
    const auto& all = signatures.children();
    if (all.size() != 2 || all[0].local_name() != kKerasEndpoint || all[1].local_name() != kDefaultSignature) return;
    const auto function = [&](int index) {
      return objects.nodes(all[index].node_id()).bare_concrete_function().concrete_function_name();
    };
    if (function(0) == function(1)) AddChild(kRoot, kKerasEndpoint, all[0].node_id());
  }

  // The loader initialises each resource, so the first does it for all.
  void AddInitializer() {
    std::vector<Output> nodes;
    for (Node* node : graph_.interface().Nodes(Interface::kInitializers)) nodes.emplace_back(*node, kControlPort);
    if (nodes.empty() && resources_.empty()) return;
    const std::string all = AddFunction(Outlined({}, nodes), NoArguments());
    if (resources_.empty()) throw Unfit();
    for (const int resource : resources_)
      AddMethod(resource, "_initialize", resource == resources_.front() ? all : AddFunction(Outline(), NoArguments()));
  }

  Graph& graph_;
  int64_t nodes_left_;
  absl::flat_hash_map<const Node*, int> object_of_;
  absl::flat_hash_set<const Node*> assets_;
  std::vector<int> resources_;
  absl::flat_hash_map<std::pair<std::string, std::string>, std::string> names_;  // Of functions, by body and types.
};

}  // namespace

std::optional<std::string> AddObjectGraph(Graph& graph, const std::vector<WeightVariable>& weights,
                                          tf::MetaGraphDef& meta) try {
  ObjectGraph built(graph, weights, meta);
  graph.library() = std::move(built.library);
  *meta.mutable_object_graph_def() = std::move(built.objects);
  return Serialize(built.checkpoint);
} catch (const ObjectGraph::Unfit&) {
  return std::nullopt;
}

bool IsMarkedAsKerasExport(const tf::MetaGraphDef& meta) {
  if (!meta.has_object_graph_def()) return false;
  const auto& attributes = meta.object_graph_def().nodes(0).children();
  return std::any_of(attributes.begin(), attributes.end(),
                     [](const auto& each) { return each.local_name() == kKerasEndpoint; });
}

}  // namespace graph_transforms
