#include "cc/freeze/freezing.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "cc/freeze/updates.h"
#include "cc/graph/function_attrs.h"
#include "cc/graph/order.h"
#include "cc/graph/writer.h"
#include "cc/rewrite/call_site.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {
namespace {

constexpr std::string_view kUpdateMark = "_updates_frozen_variable";
constexpr size_t kMostFunctionVariants = 100'000;

// A tensor that referred to a variable, and now carries its value.
struct Handle {
  StateKeys variables;  // More than one after a conditional that chooses between them.
  DataType dtype;
  PartialShape shape;
  bool is_resource;

  bool operator<(const Handle& other) const { return variables < other.variables; }
  bool operator==(const Handle& other) const { return variables == other.variables; }
  void Include(const Handle& other) {
    variables.insert(other.variables.begin(), other.variables.end());
    if (shape != other.shape) shape = std::nullopt;
  }
};
using Handles = std::map<int, Handle>;  // By port or slot.

struct Variant {
  std::string name;
  Handles results;
};

bool SamePorts(const Handles& a, const Handles& b) {
  const auto same = [](const auto& x, const auto& y) { return x.first == y.first && x.second.dtype == y.second.dtype; };
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), same);
}

void RetypeList(Node& node, std::string_view key, const Handles& handles) {
  if (handles.empty() || !node.FindAttr(key)) return;
  AttrValue types = node.attr(key);
  for (const auto& [index, handle] : handles) {
    if (index < types.list().type_size()) types.mutable_list()->set_type(index, handle.dtype);
  }
  node.SetAttr(key, types);
}

// A handle's declared shape is that of the handle, not of the variable.
void DeclareShapes(Node& node, const Handles& ports) {
  node.RemoveAttr(kOutputShapesAttr);
  node.RemoveAttr("_read_only_resource_inputs");
  node.SetOtherFields({});
  if (!node.FindAttr("output_shapes")) return;
  AttrValue shapes = node.attr("output_shapes");
  for (const auto& [port, handle] : ports) {
    if (port < shapes.list().shape_size()) SetShape(*shapes.mutable_list()->mutable_shape(port), handle.shape);
  }
  node.SetAttr("output_shapes", shapes);
}

// Returns false unless the node is one of the ways to read a variable.
bool ReadValueInstead(Rewriter& rw, Node& node, DataType dtype) {
  const Output value = node.input(0);
  if (node.Is("ReadVariableOp")) {
    rw.Become(node, "Identity", {value}).SetType("T", dtype);
  } else if (node.Is("ResourceGather") && node.attr("batch_dims").i() >= 0) {
    const int64_t batch_dims = node.attr("batch_dims").i();
    const DataType index_type = node.attr("Tindices").type();
    Node& axis =
        rw.AddConst(node, absl::StrCat(node.name(), "/axis"), Tensor::OfInts(tensorflow::DT_INT32, {}, {batch_dims}));
    rw.Become(node, "GatherV2", {value, node.input(1), axis}).SetInt("batch_dims", batch_dims);
    node.SetType("Tparams", dtype).SetType("Tindices", index_type).SetType("Taxis", tensorflow::DT_INT32);
  } else if (node.Is("ResourceGatherNd")) {
    const DataType index_type = node.attr("Tindices").type();
    rw.Become(node, "GatherNd", {value, node.input(1)}).SetType("Tparams", dtype).SetType("Tindices", index_type);
  } else if (node.Is("VariableShape")) {
    const DataType out_type = node.attr("out_type").type();
    rw.Become(node, "Shape", {value}).SetType("T", dtype).SetType("out_type", out_type);
  } else if (node.IsAnyOf({"VarIsInitializedOp", "IsVariableInitialized"})) {
    rw.BecomeConst(node, Tensor::OfInts(tensorflow::DT_BOOL, {}, {1}));
  } else if (node.Is("DisableCopyOnRead")) {
    rw.StandInFor(node, node);
    rw.Become(node, "NoOp", {});
  } else {
    return false;
  }
  return true;
}

// Converters refuse a stateful loop. The stateless op is used only if the TensorFlow that wrote the graph has it.
void MakeStateless(Node& node, int producer) {
  constexpr int kTensorFlow1_15 = 134, kTensorFlow2_4 = 561;
  if (node.Is("StatefulPartitionedCall")) node.SetOp("PartitionedCall");
  if (node.IsAnyOf({"While", "If", "Case"}) && producer >= (node.Is("Case") ? kTensorFlow2_4 : kTensorFlow1_15)) {
    node.SetOp(absl::StrCat("Stateless", node.op()));
  }
}

// Datasets and batching ops pass some of their inputs on, as the last arguments of a function.
struct Captures {
  std::string function_attr, types_attr;
  int first_slot, count;
};

std::vector<Captures> CapturesOf(const Node& node) {
  const OpDef* def = node.op_info().def();
  if (!def) return {};
  std::vector<std::string> functions;
  for (const OpDef::AttrDef& attr : def->attr()) {
    if (attr.type() == "func") functions.push_back(attr.name());
  }
  std::vector<Captures> all;
  int slot = 0;
  for (const OpDef::ArgDef& input : def->input_arg()) {
    if (!input.number_attr().empty()) break;
    const int count = input.type_list_attr().empty() ? 1 : node.attr(input.type_list_attr()).list().type_size();
    // Where there are several functions, "key_func_other_arguments" belongs to "key_func".
    for (const std::string& function : functions) {
      const bool is_list = absl::StrContains(input.name(), "other_arg") || input.name() == "captured_tensors";
      if (is_list && (functions.size() == 1 || absl::StartsWith(input.name(), function))) {
        all.push_back({function, input.type_list_attr(), slot, count});
      }
    }
    slot += count;
  }
  return all;
}

class Freezer {
 public:
  Freezer(Graph& graph, const StateKeys& unread)
      : library_(graph.library()), effects_(library_), producer_(graph.producer()), unread_(unread) {}

  // Follows the handles that `outputs` starts with through the graph, and adds to it those that come of them.
  void Follow(Rewriter& rw, NodeMap<Handles>& outputs) {
    for (Node* node : TopologicalOrder(rw.graph())) {
      Handles inputs;
      for (int slot = 0; slot < node->input_count(); ++slot) {
        const Handles& of_source = outputs[*node->input(slot)];
        const auto found = of_source.find(node->input(slot).port);
        // Most ops read a reference variable as they would any tensor.
        if (found != of_source.end() && (found->second.is_resource || TakesReferenceAt(*node, slot))) {
          inputs.emplace(slot, found->second);
        }
      }
      if (inputs.empty()) continue;
      if (const std::optional<Handles> results = Convert(rw, *node, inputs)) {
        DeclareShapes(*node, *results);
        if (effects_.Of(*node) == Effect::kNone) MakeStateless(*node, producer_);
        outputs[*node] = *results;
      } else {
        if (IsReference(*node)) outputs[*node] = {{0, inputs.begin()->second}};
        RemoveOrMark(rw, *node, inputs);
      }
    }
  }

 private:
  void RemoveOrMark(Rewriter& rw, Node& node, const Handles& inputs) {
    AttrValue mark;
    bool is_read = false;
    for (const auto& [slot, handle] : inputs) {
      for (const std::string& key : handle.variables) {
        mark.mutable_list()->add_s(key);
        is_read |= !unread_.count(key);
      }
    }
    if (!is_read && IsPlainUpdate(node)) return RemoveUpdate(rw, node);
    node.SetAttr(kUpdateMark, mark);
  }

  // Returns the node's outputs that are handles, or nothing if it needs the variable itself.
  std::optional<Handles> Convert(Rewriter& rw, Node& node, const Handles& inputs) {
    Handle first = inputs.begin()->second;
    if (node.IsAnyOf({"Identity", "RefIdentity", "_Retval"}) || IsControlFlow(node)) {
      const auto is_forward = [&](const Output& edge) { return !IsBackEdge(*edge, node); };
      const size_t forward_inputs = std::count_if(node.inputs().begin(), node.inputs().end(), is_forward);
      if (IsMerge(node) && first.is_resource && inputs.size() != forward_inputs) return std::nullopt;
      for (const auto& [slot, other] : inputs) first.Include(other);
      node.SetOp(absl::StripPrefix(node.op(), "Ref"));
      node.SetType("T", first.dtype);
      return IsSwitch(node) ? Handles{{0, first}, {1, first}} : Handles{{0, first}};
    }
    if (node.Is("IdentityN")) return RetypeList(node, "T", inputs), inputs;
    if (inputs.size() == 1 && inputs.count(0) && ReadValueInstead(rw, node, first.dtype)) return Handles();
    if (const std::optional<CallSite> site = CallSite::Of(node)) return ConvertSite(*site, inputs);
    // The graph of a function's body has no library by which CallSite could tell that an op is a function.
    if (!library_.Find(node.op())) return ConvertCaptures(node, inputs);
    const Variant variant = VariantOf(node.op(), inputs);
    node.SetOp(variant.name);
    return variant.results;
  }

  std::optional<Handles> ConvertSite(const CallSite& site, const Handles& inputs) {
    Handles arguments;
    for (const auto& [slot, handle] : inputs) arguments.emplace(slot - site.first_argument(), handle);
    if (arguments.begin()->first < 0) return std::nullopt;
    std::optional<Handles> results;
    const std::vector<tensorflow::NameAttrList> functions = site.functions();
    for (int index = 0; index < static_cast<int>(functions.size()); ++index) {
      const Variant variant = VariantOf(functions[index].name(), arguments);
      site.SetFunction(index, variant.name);
      if (site.is_loop() && index == CallSite::kCondition) continue;
      if (!results) results = variant.results;
      if (!SamePorts(*results, variant.results)) return std::nullopt;
      for (const auto& [port, handle] : variant.results) results->at(port).Include(handle);
    }
    if (!results || (site.is_loop() && *results != arguments)) return std::nullopt;
    RetypeList(site.node(), site.argument_types_key(), arguments);
    RetypeList(site.node(), site.result_types_key(), *results);
    return results;
  }

  std::optional<Handles> ConvertCaptures(Node& node, const Handles& inputs) {
    size_t converted = 0;
    for (const auto& [function_attr, types_attr, first_slot, count] : CapturesOf(node)) {
      const Function* function = library_.Find(node.attr(function_attr).func().name());
      if (!function || function->signature().input_arg_size() < count) return std::nullopt;
      Handles captured, arguments;
      for (const auto& [slot, handle] : inputs) {
        if (slot < first_slot || slot >= first_slot + count) continue;
        captured.emplace(slot - first_slot, handle);
        arguments.emplace(function->signature().input_arg_size() - count + slot - first_slot, handle);
      }
      if (captured.empty()) continue;
      const Variant variant = VariantOf(function->name(), arguments);
      if (!variant.results.empty()) return std::nullopt;
      AttrValue reference = node.attr(function_attr);
      reference.mutable_func()->set_name(variant.name);
      node.SetAttr(function_attr, reference);
      RetypeList(node, types_attr, captured);
      converted += captured.size();
    }
    return converted == inputs.size() ? std::optional(Handles()) : std::nullopt;
  }

  // A copy of the function that takes values for these arguments.
  Variant VariantOf(std::string_view name, const Handles& arguments) {
    const Function* function = library_.Find(name);
    if (!function) throw NotFound("function '", name, "' is not in the library");
    function = &CpuImplementationOf(*function, library_);
    if (const auto known = variants_.find({function, arguments}); known != variants_.end()) return known->second;
    const auto refuse = [&](std::string_view why) {
      return Invalid("variable ", NamesOfState(arguments.begin()->second.variables),
                     " cannot be frozen inside function '", name, "': ", why);
    };
    if (depth_ >= kDeepestCall || variants_.size() >= kMostFunctionVariants)
      throw refuse("it calls itself, or is nested too deeply");
    const FunctionBody body = function->CopyBody();
    if (!body.problem.empty()) throw refuse(body.problem);

    NodeMap<Handles> outputs;
    for (const auto& [index, handle] : arguments) {
      if (static_cast<size_t>(index) >= body.arguments.size()) throw refuse("it is given too many arguments");
      outputs[body.arguments[index]->SetType("T", handle.dtype)] = {{0, handle}};
      AttrValue shapes;
      SetShape(*shapes.mutable_list()->add_shape(), handle.shape);
      body.arguments[index]->SetAttr(kOutputShapesAttr, shapes);
    }
    Rewriter rw(*body.graph);
    ++depth_;
    Follow(rw, outputs);
    --depth_;

    // Variables of one type and shape share a variant, as their calls shared the function and its random sequence.
    const auto write = [&](std::string_view as) { return WriteFunction(*function, body, as); };
    std::string& variant_name = names_by_content_[write(function->name())->encoded().ToString()];
    if (variant_name.empty()) {
      variant_name = library_.FreeName(absl::StrCat(function->name(), "_frozen_", variants_.size()));
      library_.Add(write(variant_name));
    }
    Variant variant{variant_name, {}};
    for (size_t port = 0; port < body.results.size(); ++port) {
      for (const auto& [zero, handle] : outputs[*body.results[port]]) variant.results.emplace(port, handle);
    }
    return variants_[{function, arguments}] = variant;
  }

  Library& library_;
  Effects effects_;
  const int producer_;
  const StateKeys& unread_;
  std::map<std::pair<const Function*, Handles>, Variant> variants_;
  absl::flat_hash_map<std::string, std::string> names_by_content_;
  int depth_ = 0;
};

}  // namespace

FrozenVariables FreezeVariables(Rewriter& rw, const std::map<std::string, Tensor>& values, const StateKeys& unread) {
  FrozenVariables frozen;
  NodeMap<Handles> outputs;
  rw.Apply({"Variable", "VariableV2", "VarHandleOp"}, [&](Node& variable) {
    const auto found = values.find(StateKeyOf(variable).value_or(""));
    if (found == values.end()) return;
    const auto& [key, value] = *found;
    outputs[variable] = {{0, {{key}, value.dtype(), value.dims(), variable.Is("VarHandleOp")}}};
    frozen[&variable] = key;
    rw.BecomeConst(variable, value);
  });
  Freezer(rw.graph(), unread).Follow(rw, outputs);
  rw.ForgetAnalyses();
  return frozen;
}

std::vector<std::string> FrozenVariablesNeededBy(const Node& node) {
  const auto& keys = node.attr(kUpdateMark).list().s();
  return {keys.begin(), keys.end()};
}

}  // namespace graph_transforms
