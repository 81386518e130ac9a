#include "cc/passes/inlining.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "cc/graph/function_attrs.h"
#include "cc/graph/order.h"
#include "cc/graph/proto.h"
#include "cc/passes/xla.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {
namespace {

bool IsPartitionedCall(const Node& node) { return node.IsAnyOf({"PartitionedCall", "StatefulPartitionedCall"}); }

// Fills in the function's "$attribute" placeholders from the call.
void BindAttrs(Node& node, const Node& call) {
  std::vector<const Attr*> bound;
  for (const Attr* attr : node.attrs()) {
    if (!attr->value->has_placeholder()) continue;
    const std::string& name = attr->value->placeholder();
    const auto& given = call.attr("f").func().attr();
    const AttrValue& value = IsPartitionedCall(call) && given.contains(name) ? given.at(name) : call.attr(name);
    if (attr->key == kValueAttr) {
      node.SetAttr(kValueAttr, value);
    } else {
      bound.push_back(&node.graph().pool().GetAttr(attr->key, Serialize(value)));
    }
  }
  node.SetAttrs(bound);
}

// Moves the names that a body node's attributes hold into the call's scope.
void ScopeAttrs(Node& node, const Node& original, std::string_view scope) {
  if (IsEnter(node)) node.SetString("frame_name", absl::StrCat(scope, node.attr("frame_name").s()));
  if (node.FindAttr("use_node_name_sharing") && node.attr("use_node_name_sharing").b() &&
      node.attr("shared_name").s().empty()) {
    node.SetString("shared_name", original.name());
  }
  if (const Attr* colocation = node.FindAttr(kColocationAttr)) {
    AttrValue scoped = *colocation->value;
    for (std::string& entry : *scoped.mutable_list()->mutable_s()) {
      if (absl::StartsWith(entry, "loc:@")) entry.insert(5, scope);
    }
    node.SetAttr(kColocationAttr, scoped);
  }
}

// Calls of a function that TensorFlow does not inline share its kernels. The second call of a seeded random op then
// draws other numbers than the first, where two copies of the op would draw the same.
bool CallsShareKernelState(const Node& call, const Function& function, const Library& library) {
  if (!call.attr("_noinline").b() && !FunctionAttr(function, "_noinline").b()) return false;
  std::vector<const Function*> functions = library.NeededBy(*function.body().graph);
  functions.push_back(&function);
  for (const Function* each : functions) {
    for (const Node& node : *each->body().graph) {
      const bool seeded = node.attr("seed").i() != 0 || node.attr("seed2").i() != 0;
      const AttrValue& shared_name = node.attr("shared_name");
      const bool owns_state = shared_name.has_s() && shared_name.s().empty() && !node.attr("use_node_name_sharing").b();
      if (seeded || owns_state) return true;
    }
  }
  return false;
}

class Inliner {
 public:
  Inliner(Rewriter& rw, GroupedConvolutions grouped)
      : rw_(rw), graph_(rw.graph()), sizes_(graph_.library()), grouped_(grouped) {}

  // Returns the calls that the body brought with it, sources first.
  std::vector<Node*> Inline(Node& call) {
    const Function& function = FunctionOf(call);
    const FunctionBody& body = function.body();
    if (const std::string why = WhyNot(call, function); !why.empty()) {
      rw_.Decline(call, "function '", function.name(), "' is not inlined: ", why);
      return {};
    }
    if (call.inputs().size() != body.arguments.size()) {
      throw Invalid("call '", call.name(), "' has ", call.input_count(), " arguments, but function '", function.name(),
                    "' takes ", body.arguments.size());
    }
    std::vector<DataType> result_types;
    for (size_t port = 0; port < body.results.size(); ++port) {
      const std::optional<DataType> dtype = OutputType({call, static_cast<int>(port)});
      if (!dtype) throw Invalid("call '", call.name(), "' has fewer results than function '", function.name(), "'");
      result_types.push_back(*dtype);
    }

    Node* gate = AddGate(call);
    NodeMap<Output> copies;
    for (size_t i = 0; i < body.arguments.size(); ++i) copies[*body.arguments[i]] = call.input(i);
    const std::vector<Node*> originals = CopyNodes(body, call, copies);
    std::vector<Node*> nested;
    for (Node* original : originals) {
      Connect(*copies[*original], *original, copies, gate);
      if (IsCall(*copies[*original]) && !IsLstmCall(*copies[*original])) nested.push_back(copies[*original].node);
    }

    std::vector<Output> results;
    for (Node* result : body.results) results.push_back(CopyOf(result->input(0), copies));
    call.ClearEdges();
    if (gate) call.AddControl(*gate);
    for (Node* effect : MustRun(body, originals)) rw_.WaitFor(call, copies[*effect]);
    LeaveResults(call, results, result_types);
    return nested;
  }

 private:
  const Function& FunctionOf(const Node& call) const {
    const std::string_view name = IsPartitionedCall(call) ? call.attr("f").func().name() : call.op();
    if (name.empty()) throw Invalid("call '", call.name(), "' has no attribute 'f' to name its function");
    const Function* function = graph_.library().Find(name);
    if (!function) throw NotFound("function '", name, "', which '", call.name(), "' calls, is not in the library");
    return CpuImplementationOf(*function, graph_.library());
  }

  std::string WhyNot(const Node& call, const Function& function) {
    if (!function.body().problem.empty()) return function.body().problem;
    if (static_cast<int64_t>(graph_.size()) + sizes_.Of(function) > kMostInlinedNodes) {
      return absl::StrCat("it calls itself, nests over ", kDeepestCall, " deep, or would take the graph past ",
                          kMostInlinedNodes, " nodes");
    }
    if (CallsShareKernelState(call, function, graph_.library())) return "its calls share a random sequence or a table";
    if (!IsCompiledByXla(call, function)) return "";
    if (grouped_ == GroupedConvolutions::kInlined && OnlyConvolves(function)) return "";
    const Node* node = NodeThatMayNeedXla(function, graph_.library());
    return node ? absl::StrCat("XLA compiles it, and '", node->name(), "' (", node->op(), ") may differ without XLA")
                : "";
  }

  // A NoOp for the body to wait for, where its arguments alone would let it start too early or in the wrong frame.
  Node* AddGate(Node& call) {
    const Effect own = rw_.effects().Of(call);
    std::vector<Output> earlier;
    for (const Output& argument : call.inputs()) {
      if (own < Effect::kRead || IsVariable(*argument)) continue;
      const Effect before = rw_.effects().UpTo(*argument);
      if (before >= Effect::kRead && std::max(own, before) == Effect::kWrite) earlier.push_back(argument);
    }
    if (earlier.empty() && call.controls().empty() && !rw_.conditions().IsConditional({call, kControlPort})) {
      return nullptr;
    }
    Node& gate = rw_.AddNode(call, absl::StrCat(call.name(), "/start"), "NoOp", {});
    rw_.InheritControls(gate, call);
    rw_.KeepInsideWith(gate, call);
    for (const Output& argument : earlier) rw_.WaitFor(gate, argument);
    return &gate;
  }

  std::vector<Node*> CopyNodes(const FunctionBody& body, Node& call, NodeMap<Output>& copies) {
    const std::string scope = absl::StrCat(call.name(), "/");
    std::vector<Node*> originals;
    for (Node* original : TopologicalOrder(*body.graph)) {
      if (original->IsAnyOf({"_Arg", "_Retval"})) continue;
      Node& copy = rw_.AddNode(call, absl::StrCat(scope, original->name()), original->op(), {});
      if (!original->device().empty()) copy.SetDevice(original->device());
      copy.CopyAllAttrs(*original);
      copy.SetOtherFields(original->other_fields());
      BindAttrs(copy, call);
      ScopeAttrs(copy, *original, scope);
      copies[*original] = copy;
      originals.push_back(original);
    }
    return originals;
  }

  static Output CopyOf(Output original, NodeMap<Output>& copies) {
    return original->Is("_Arg") ? copies[*original] : Output(*copies[*original], original.port);
  }

  void Connect(Node& copy, const Node& original, NodeMap<Output>& copies, Node* gate) {
    bool follows_body_node = false;
    for (const Output& edge : original.inputs()) {
      copy.AddInput(CopyOf(edge, copies));
      follows_body_node |= !edge->Is("_Arg");
    }
    for (const Output& edge : original.controls()) {
      edge->Is("_Arg") ? rw_.WaitFor(copy, copies[*edge]) : copy.AddControl(*copies[*edge]);
      follows_body_node |= !edge->Is("_Arg");
    }
    if (gate && !follows_body_node) copy.AddControl(*gate);
  }

  // Functions from before control results existed run all their stateful nodes.
  std::vector<Node*> MustRun(const FunctionBody& body, const std::vector<Node*>& originals) {
    std::vector<Node*> nodes;
    for (const auto& [name, node] : body.control_results) nodes.push_back(node);
    if (!nodes.empty()) return nodes;
    Conditions conditions(*body.graph);
    for (Node* node : originals) {
      if (rw_.effects().Of(*node) == Effect::kWrite && !conditions.IsConditional({*node, kControlPort})) {
        nodes.push_back(node);
      }
    }
    return nodes;
  }

  void LeaveResults(Node& call, const std::vector<Output>& results, const std::vector<DataType>& types) {
    if (results.empty()) {
      rw_.Become(call, "NoOp", {});
      return;
    }
    if (results.size() == 1) {
      rw_.Become(call, "Identity", results).SetType("T", types[0]);
    } else {
      rw_.Become(call, "IdentityN", results).SetTypes("T", types);
    }
    if (!call.uses().empty()) rw_.Bypass(call);
  }

  Rewriter& rw_;
  Graph& graph_;
  FunctionSizes sizes_;
  const GroupedConvolutions grouped_;
};

}  // namespace

int64_t FunctionSizes::Of(const Function& function, int depth) {
  constexpr int64_t kEndless = kMostInlinedNodes + 1;
  const auto [entry, added] = sizes_.emplace(&function, kEndless);
  if (!added || depth >= kDeepestCall) return entry->second;
  int64_t size = function.body().graph->size();
  for (const Node& node : *function.body().graph) {
    library_.ForEachReferenced(
        node, [&](const Function& called) { size = std::min(kEndless, size + Of(called, depth + 1)); });
  }
  return sizes_[&function] = size;
}

bool IsCall(const Node& node) { return IsPartitionedCall(node) || node.graph().library().Find(node.op()); }

bool IsLstmCall(const Node& node) {
  constexpr int kArgumentsWithoutMask = 6, kState = 1;
  const Function* function =
      IsPartitionedCall(node) ? node.graph().library().Find(node.attr("f").func().name()) : nullptr;
  if (!function || node.input_count() != kArgumentsWithoutMask) return false;
  if (!absl::StartsWith(FunctionAttr(*function, "api_implements").s(), "lstm_")) return false;
  const AttrValue shapes = FunctionAttr(*function, "_input_shapes");
  const PartialShape state = shapes.list().shape_size() > kState ? ShapeOf(shapes.list().shape(kState)) : std::nullopt;
  return state && ElementCount(*state) > 0 && FunctionAttr(*function, "api_preferred_device").s() == "CPU";
}

Rule LstmInliningRule() {
  const auto apply = [](Node& node, Rewriter& rw) {
    if (IsLstmCall(node)) InlineCalls(rw, {&node});
  };
  return {"inline_lstm_calls",
          {"PartitionedCall", "StatefulPartitionedCall"},
          "Inlines the LSTM layers of `tf_keras` that TensorFlow Lite would turn into one op.",
          apply,
          Rule::kEarly,
          Rule::kTensorFlow};
}

Rule GroupedConvolutionInliningRule() {
  const auto apply = [](Node& node, Rewriter& rw) {
    const Function* function = rw.graph().library().Find(node.attr("f").func().name());
    if (!function || !function->body().problem.empty() || !OnlyConvolves(*function)) return;
    const auto is_fused_norm = [](const Use& use) { return IsFusedBatchNorm(*use.reader); };
    const bool normalized = std::any_of(node.uses().begin(), node.uses().end(), is_fused_norm);
    for (const Output& operand : node.inputs()) {
      // The depths are what shows other rules that it has groups.
      const Dims dims = rw.shapes().Of(operand).value_or(Dims());
      if (dims.empty() || dims.back() <= 0) return;
      // TensorFlow would fuse a batch norm too, and one cannot be folded into weights that are shared.
      if (normalized && ConstBehind(operand) && !IsPrivateConstant(operand, node)) return;
    }
    InlineCalls(rw, {&node}, GroupedConvolutions::kInlined);
  };
  return {"inline_grouped_convolutions",
          {"PartitionedCall", "StatefulPartitionedCall"},
          "Takes a grouped convolution out of the function that Keras has XLA compile for it.",
          apply,
          Rule::kLate};
}

void InlineCalls(Rewriter& rw, const std::vector<Node*>& calls, GroupedConvolutions grouped) {
  Inliner inliner(rw, grouped);
  std::vector<Node*> pending(calls.rbegin(), calls.rend());
  while (!pending.empty()) {
    Node& call = *pending.back();
    pending.pop_back();
    const std::vector<Node*> nested = inliner.Inline(call);
    pending.insert(pending.end(), nested.rbegin(), nested.rend());
  }
}

void InlineAllCalls(Rewriter& rw) {
  const Graph& graph = rw.graph();
  if (graph.library().functions().empty() && !graph.pool().MayUseOp("PartitionedCall")) return;
  std::vector<Node*> calls;
  for (Node* node : TopologicalOrder(graph)) {
    if (IsCall(*node) && !node->fed() && !IsLstmCall(*node)) calls.push_back(node);
  }
  InlineCalls(rw, calls);
}

}  // namespace graph_transforms
