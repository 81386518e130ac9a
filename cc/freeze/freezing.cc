#include "cc/freeze/freezing.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "cc/graph/order.h"
#include "cc/graph/writer.h"

namespace graph_transforms {
namespace {

constexpr std::string_view kUpdateMark = "_updates_frozen_variable";
constexpr size_t kMostFunctionVariants = 100'000;

// A tensor that referred to a variable, and now carries its value.
struct Handle {
  std::string_view variable;
  DataType dtype;
  bool is_resource;

  bool operator<(const Handle& other) const { return variable < other.variable; }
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
void ForgetShapes(Node& node, const Handles& ports) {
  node.RemoveAttr(kOutputShapesAttr);
  node.RemoveAttr("_read_only_resource_inputs");
  node.SetOtherFields({});
  if (!node.FindAttr("output_shapes")) return;
  AttrValue shapes = node.attr("output_shapes");
  for (const auto& [port, handle] : ports) {
    if (port < shapes.list().shape_size()) SetShape(*shapes.mutable_list()->mutable_shape(port), std::nullopt);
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

Error CannotFreeze(std::string_view variable, const Node& node) {
  const std::string start = absl::StrCat("variable '", variable, "' cannot be frozen: "),
                    where = absl::StrCat("'", node.name(), "' (", node.op(), ")");
  if (absl::StrContains(node.op(), "Dataset")) {
    return Invalid(start, "the input pipeline holds it, in ", where, ". List the pipeline's result as an input");
  }
  if (absl::StrContains(variable, "seed_generator") || node.Is("RngReadAndSkip")) {
    return Invalid(start, "a random layer is still live, and advances it in ", where,
                   ". Export the model with training=False, or without that layer");
  }
  return Invalid(
      start, "the outputs update it, in ", where,
      ". Choose outputs or a signature that only read it. If a training flag guards the update, start the "
      "transforms with freeze_inputs(name=..., value=false) and then fold constants; if the model is pruned, "
      "start them with strip_pruning_vars");
}

class Freezer {
 public:
  explicit Freezer(Library& library) : library_(library) {}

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
        ForgetShapes(*node, *results);
        outputs[*node] = *results;
      } else {
        node->SetString(kUpdateMark, inputs.begin()->second.variable);
        if (IsReference(*node)) outputs[*node] = {{0, inputs.begin()->second}};
      }
    }
  }

 private:
  // Returns the node's outputs that are handles, or nothing if it needs the variable itself.
  std::optional<Handles> Convert(Rewriter& rw, Node& node, const Handles& inputs) {
    const Handle& first = inputs.begin()->second;
    if (node.IsAnyOf({"Identity", "RefIdentity", "_Retval"}) || IsControlFlow(node)) {
      const auto is_forward = [&](const Output& edge) { return !IsBackEdge(*edge, node); };
      const size_t forward_inputs = std::count_if(node.inputs().begin(), node.inputs().end(), is_forward);
      if (IsMerge(node) && first.is_resource && inputs.size() != forward_inputs) return std::nullopt;
      node.SetOp(absl::StripPrefix(node.op(), "Ref"));
      node.SetType("T", first.dtype);
      return IsSwitch(node) ? Handles{{0, first}, {1, first}} : Handles{{0, first}};
    }
    if (node.Is("IdentityN")) return RetypeList(node, "T", inputs), inputs;
    if (inputs.size() == 1 && inputs.count(0) && ReadValueInstead(rw, node, first.dtype)) return Handles();
    if (node.IsAnyOf({"While", "StatelessWhile"})) return ConvertLoop(node, inputs);
    if (node.IsAnyOf({"If", "StatelessIf"})) return ConvertCalls(node, {"then_branch", "else_branch"}, inputs, 1);
    if (node.IsAnyOf({"Case", "StatelessCase"})) return ConvertCalls(node, {"branches"}, inputs, 1);
    if (node.IsAnyOf({"PartitionedCall", "StatefulPartitionedCall"})) return ConvertCalls(node, {"f"}, inputs, 0);
    if (node.Is("BatchFunction")) return ConvertBatchFunction(node, inputs);
    if (!library_.Find(node.op())) return std::nullopt;
    const Variant variant = VariantOf(node.op(), inputs);
    node.SetOp(variant.name);
    return variant.results;
  }

  // Points an attribute at the variants of its functions. Returns the results of each.
  std::vector<Handles> UseVariants(Node& node, std::string_view key, const Handles& arguments) {
    AttrValue value = node.attr(key);
    std::vector<Handles> results;
    const auto use_variant = [&](tensorflow::NameAttrList& function) {
      const Variant variant = VariantOf(function.name(), arguments);
      function.set_name(variant.name);
      results.push_back(variant.results);
    };
    if (value.has_list()) {
      for (tensorflow::NameAttrList& function : *value.mutable_list()->mutable_func()) use_variant(function);
    } else {
      use_variant(*value.mutable_func());
    }
    node.SetAttr(key, value);
    return results;
  }

  std::optional<Handles> ConvertLoop(Node& node, const Handles& inputs) {
    UseVariants(node, "cond", inputs);
    const std::vector<Handles> results = UseVariants(node, "body", inputs);
    if (results.size() != 1 || !SamePorts(results[0], inputs)) return std::nullopt;
    RetypeList(node, "T", inputs);
    return inputs;
  }

  std::optional<Handles> ConvertBatchFunction(Node& node, const Handles& inputs) {
    const int batched = node.attr("Tin").list().type_size();
    Handles captured;
    for (const auto& [slot, handle] : inputs) captured.emplace(slot - batched, handle);
    if (captured.begin()->first < 0 || UseVariants(node, "f", inputs).size() != 1) return std::nullopt;
    RetypeList(node, "Tcaptured", captured);
    return Handles();
  }

  // The functions' arguments are the node's inputs from slot `first` on.
  std::optional<Handles> ConvertCalls(Node& node, std::initializer_list<std::string_view> keys, const Handles& inputs,
                                      int first) {
    Handles arguments;
    for (const auto& [slot, handle] : inputs) {
      if (slot < first) return std::nullopt;
      arguments.emplace(slot - first, handle);
    }
    std::optional<Handles> common;
    for (std::string_view key : keys) {
      for (const Handles& results : UseVariants(node, key, arguments)) {
        if (common && !SamePorts(*common, results)) return std::nullopt;
        common = results;
      }
    }
    RetypeList(node, "Tin", arguments);
    if (common) RetypeList(node, "Tout", *common);
    return common;
  }

  // A copy of the function that takes values for these arguments.
  Variant VariantOf(std::string_view name, const Handles& arguments) {
    const Function* function = library_.Find(name);
    if (!function) throw NotFound("function '", name, "' is not in the library");
    if (const auto known = variants_.find({function, arguments}); known != variants_.end()) return known->second;
    const auto refuse = [&](std::string_view why) {
      return Invalid("variable '", arguments.begin()->second.variable, "' cannot be frozen inside function '", name,
                     "': ", why);
    };
    if (depth_ >= kDeepestCall || variants_.size() >= kMostFunctionVariants)
      throw refuse("it calls itself, or is nested too deeply");
    const FunctionBody body = function->CopyBody();
    if (!body.problem.empty()) throw refuse(body.problem);

    NodeMap<Handles> outputs;
    for (const auto& [index, handle] : arguments) {
      if (static_cast<size_t>(index) >= body.arguments.size()) throw refuse("it is given too many arguments");
      outputs[body.arguments[index]->SetType("T", handle.dtype)] = {{0, handle}};
    }
    Rewriter rw(*body.graph);
    ++depth_;
    Follow(rw, outputs);
    --depth_;

    Variant variant{library_.FreeName(absl::StrCat(name, "_frozen_", variants_.size())), {}};
    for (size_t port = 0; port < body.results.size(); ++port) {
      for (const auto& [zero, handle] : outputs[*body.results[port]]) variant.results.emplace(port, handle);
    }
    library_.Add(WriteFunction(*function, body, variant.name));
    return variants_[{function, arguments}] = variant;
  }

  Library& library_;
  std::map<std::pair<const Function*, Handles>, Variant> variants_;
  int depth_ = 0;
};

}  // namespace

void FreezeVariables(Rewriter& rw, absl::FunctionRef<std::optional<Tensor>(Node&)> value_of) {
  NodeMap<Handles> outputs;
  rw.Apply({"Variable", "VariableV2", "VarHandleOp"}, [&](Node& variable) {
    const std::optional<Tensor> value = value_of(variable);
    if (!value) return;
    outputs[variable] = {{0, {variable.name(), value->dtype(), variable.Is("VarHandleOp")}}};
    rw.BecomeConst(variable, *value);
  });
  Freezer(rw.graph().library()).Follow(rw, outputs);
  rw.ForgetAnalyses();
}

std::optional<std::string_view> FrozenVariableUpdatedBy(const Node& node) {
  const Attr* mark = node.FindAttr(kUpdateMark);
  if (!mark) return std::nullopt;
  return mark->value->s();
}

void RefuseUpdatesOfFrozenVariables(const Graph& graph) {
  const auto check = [](const Graph& part) {
    for (const Node& node : part) {
      if (const std::optional<std::string_view> variable = FrozenVariableUpdatedBy(node)) {
        throw CannotFreeze(*variable, node);
      }
    }
  };
  check(graph);
  for (const Function* function : graph.library().NeededBy(graph)) check(*function->body().graph);
}

}  // namespace graph_transforms
