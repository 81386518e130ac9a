#include "cc/rewrite/rewriter.h"

#include <algorithm>

#include "cc/graph/order.h"

namespace graph_transforms {
namespace {

// Rather than copy more control edges than this, one NoOp gathers them.
constexpr size_t kMostCopiedControls = 256;

bool CanBeWaitedFor(const Node& node) {
  return !IsSwitch(node) && !node.Is("_SwitchN") && (!node.fed() || IsPlaceholder(node));
}

}  // namespace

std::optional<Tensor> ConstantOf(Output output) {
  const Node* constant = ConstBehind(output);
  return constant ? constant->value() : std::nullopt;
}

std::vector<int64_t> ConstantInts(Output output) {
  const std::optional<Tensor> value = ConstantOf(output);
  return value ? value->Ints() : std::vector<int64_t>();
}

std::optional<double> ConstantFloat(Output output) {
  const std::optional<Tensor> value = ConstantOf(output);
  if (!value || !IsFloat(value->dtype()) || value->size() != 1) return std::nullopt;
  return value->Floats().front();
}

bool IsScalar(Output output, double wanted) {
  const Node* constant = ConstBehind(output);
  if (!constant || constant->attr(kValueAttr).tensor().tensor_shape().dim_size() > 0) return false;
  const std::optional<Tensor> value = constant->value();
  if (!value || !IsFloat(value->dtype())) return value && value->Ints().size() == 1 && value->Ints()[0] == wanted;
  return value->Floats() == Tensor::OfFloats(value->dtype(), {}, {wanted}).Floats();
}

bool IsPrivateTo(const Node& node, const Node& reader) {
  const std::optional<Use> use = node.SoleDataUse();
  return !node.listed() && use && use->reader == &reader;
}

bool IsPrivateConstant(Output constant, const Node& reader) {
  bool is_private = true;
  const Node* next = &reader;
  const auto check = [&](Node& node) { is_private &= IsPrivateTo(node, *std::exchange(next, &node)); };
  check(*OriginOf(constant, Behind::kIdentities, check));
  return is_private;
}

Conditions& Rewriter::conditions() {
  if (!conditions_) conditions_ = std::make_unique<Conditions>(graph_);
  return *conditions_;
}

Effects& Rewriter::effects() {
  if (!effects_) effects_ = std::make_unique<Effects>(graph_.library());
  return *effects_;
}

Shapes& Rewriter::shapes() {
  if (!shapes_) shapes_ = std::make_unique<Shapes>(graph_);
  return *shapes_;
}

void Rewriter::ForgetAnalyses() {
  conditions_.reset();
  effects_.reset();
  MarkTensorsUpdatedInPlace(graph_);
  anchors_ = {};
}

void Rewriter::Apply(std::initializer_list<std::string_view> ops, absl::FunctionRef<void(Node&)> rule) {
  if (!graph_.pool().MayUseAnyOp(ops)) return;
  for (Node* node : TopologicalOrder(graph_)) {
    if (!node->removed() && !node->fed() && node->IsAnyOf(ops)) rule(*node);
  }
}

Node& Rewriter::AddNode(Node& like, std::string_view name, std::string_view op, absl::Span<const Output> inputs) {
  Node& node = graph_.Add(name, op, &like);
  node.SetDevice(like.device());
  node.SetInputs(inputs);
  return node;
}

Node& Rewriter::AddConst(Node& like, std::string_view name, const Tensor& value) {
  Node& node = AddNode(like, name, "Const", {});
  node.SetValue(value);
  if (like.inputs().empty() || conditions().IsConditional({like, kControlPort})) {
    KeepInsideWith(node, like);
    InheritControls(node, like);
  }
  return node;
}

Node& Rewriter::Become(Node& node, std::string_view op, absl::Span<const Output> inputs) {
  node.ResetOp(op);
  node.SetInputs(inputs);
  node.SetOtherFields({});
  return node;
}

void Rewriter::BecomeConst(Node& node, const Tensor& value) {
  StandInFor(node, node);
  Become(node, "Const", {}).SetValue(value);
}

void Rewriter::SetConstantInput(Node& reader, int slot, const Tensor& value) {
  const Output old = reader.input(slot);
  Node* source = OriginOf(old).node;
  if (IsPrivateConstant(old, reader)) {
    if (source->value()->dims() != value.dims()) {
      const auto forget_shape = [](Node& node) { node.RemoveAttr(kOutputShapesAttr); };
      forget_shape(*OriginOf(old, Behind::kIdentities, forget_shape));
    }
    source->SetValue(value);
    return;
  }
  Node& copy = graph_.Add(source->name(), "Const", &reader);
  copy.SetDevice(source->device());
  copy.SetValue(value);
  InheritConstantControls(copy, old);
  reader.SetInput(slot, copy);
  RemoveIfUnused(*old);
}

std::vector<Node*> Rewriter::ControlsToPassOn(Node& node, size_t heirs) {
  if (node.controls().size() > 1 && node.controls().size() * heirs > kMostCopiedControls) {
    Node& gather = AddNode(node, absl::StrCat(node.name(), "/controls"), "NoOp", {});
    node.RemoveControlsIf([&](Node& source) { return gather.AddControl(source), true; });
    node.AddControl(gather);
  }
  std::vector<Node*> sources;
  for (const Output& edge : node.controls()) sources.push_back(edge.node);
  return sources;
}

void Rewriter::InheritControls(Node& node, Node& from) {
  if (from.controls().empty()) return;
  for (Node* source : ControlsToPassOn(from, std::max<size_t>(1, from.uses().size()))) node.AddControl(*source);
}

void Rewriter::InheritConstantControls(Node& node, Output constant) {
  const auto inherit = [&](Node& from) { InheritControls(node, from); };
  inherit(*OriginOf(constant, Behind::kIdentities, inherit));
}

void Rewriter::WaitFor(Node& node, Output tensor) {
  if (CanBeWaitedFor(*tensor)) return node.AddControl(*tensor);
  for (Node* anchor : anchors_[*tensor]) {
    if (!anchor->removed() && anchor->Is("Identity") && anchor->input(0) == tensor) return node.AddControl(*anchor);
  }
  const std::optional<DataType> dtype = OutputType(tensor);
  if (!dtype) throw Invalid("the type of output ", tensor.port, " of node '", tensor->name(), "' is unknown");
  Node& anchor = AddNode(node, absl::StrCat(tensor->name(), "/ready"), "Identity", {tensor}).SetType("T", *dtype);
  anchors_[*tensor].push_back(&anchor);
  node.AddControl(anchor);
}

void Rewriter::KeepInsideWith(Node& node, const Node& like) {
  Conditions::Id held = Conditions::kAlways;
  for (const Output& input : like.inputs()) {
    const Conditions::Id needed = conditions().Of(input);
    if (conditions().Implies(held, needed)) continue;
    WaitFor(node, input);
    held = conditions().Both(held, needed);
  }
}

void Rewriter::KeepInside(Node& node, Output tensor) {
  constexpr int kMostHops = 64;
  const Conditions::Id needed = conditions().Of(tensor);
  const auto is_inside = [&](const Output& edge) { return conditions().Of(edge) == needed; };
  for (int hop = 0; hop < kMostHops && !IsControlFlow(*tensor) && !tensor->fed(); ++hop) {
    const auto edges = tensor->inputs().empty() ? tensor->controls() : tensor->inputs();
    const auto earlier = std::find_if(edges.begin(), edges.end(), is_inside);
    if (earlier == edges.end()) break;
    tensor = *earlier;
  }
  tensor.port == kControlPort ? node.AddControl(*tensor) : WaitFor(node, tensor);
}

void Rewriter::RemoveControls(Node& node, absl::FunctionRef<bool(Node&)> unwanted) {
  if (node.controls().empty()) return;
  // A Merge runs whether or not its control inputs are on a branch taken.
  if (IsMerge(node)) return node.RemoveControlsIf(unwanted);
  Conditions::Id held = conditions().OfDataInputs(node);
  for (const Output& edge : node.controls()) {
    if (!unwanted(*edge)) held = conditions().Both(held, conditions().Of(edge));
  }
  node.RemoveControlsIf([&](Node& source) {
    if (!unwanted(source)) return false;
    const Conditions::Id needed = conditions().Of({source, kControlPort});
    if (conditions().Implies(held, needed)) return true;
    held = conditions().Both(held, needed);
    return false;
  });
}

void Rewriter::StandInFor(Node& node, Node& replaced) {
  if (&node != &replaced) InheritControls(node, replaced);
  KeepInsideWith(node, replaced);
  for (const Output& input : replaced.inputs()) {
    if (effects().UpTo(*input) != Effect::kNone) WaitFor(node, input);
  }
}

std::optional<std::string_view> Rewriter::Bypass(Node& node) {
  if (node.overwritten()) return "its result is updated in place";
  if (node.listed()) return "it is a listed input or output";
  const int ports = node.Is("IdentityN") ? node.input_count() : 1;
  bool awaited = false;
  for (const Use& use : node.uses()) {
    awaited |= use.is_control();
    if (use.port >= ports) return "another of its outputs is read";
    // A Merge would fire even when such a control input is on a branch not taken.
    if (!use.is_control() && IsMerge(*use.reader) && !node.controls().empty()) {
      return "its control inputs decide whether a Merge gets its value";
    }
  }
  for (int port = 0; port < ports && awaited; ++port) {
    if (!CanBeWaitedFor(*node.input(port)))
      return "control edges from it hold other nodes in a branch or behind a feed";
  }
  // Waiting for such a node does not make TensorFlow compute its results, nor run the writes that only they wait for.
  if (awaited && node.input(0)->IsAnyOf({"If", "Case", "While", "StatefulPartitionedCall"}) &&
      effects().Of(*node.input(0)) == Effect::kWrite) {
    return "waiting for it is what makes a function's side effects happen";
  }
  if (IsReference(node.input(0)) && (awaited || !node.controls().empty())) return "it fixes when a variable is read";

  const std::vector<Node*> controls = ControlsToPassOn(node, node.uses().size());
  if (!controls.empty()) {
    const std::vector<Use> uses(node.uses().begin(), node.uses().end());
    for (const Use& use : uses) {
      for (Node* source : controls) use.reader->AddControl(*source);
    }
  }
  if (awaited) {
    for (Node* reader : node.DetachControlReaders()) {
      for (int port = 0; port < ports; ++port) reader->AddControl(*node.input(port));
    }
  }
  node.MoveReaders([&](int port) { return node.input(port); });
  graph_.Remove(node);
  return std::nullopt;
}

void Rewriter::MergeIntoSource(Node& identity) {
  Node& source = *identity.input(0);
  // What the Identity waits for might itself wait for the source.
  if (!identity.controls().empty() && source.uses().size() > 1) return;
  InheritControls(source, identity);
  identity.MoveReaders([&](int) { return Output(source); });
  identity.MoveControlReaders(source);
  graph_.PassName(identity, source);
}

void Rewriter::ReleaseWaiters(Node& node) {
  if (!node.HasControlReaders()) return;
  StandInFor(node, node);
  const std::vector<Node*> readers = node.DetachControlReaders();
  for (Node* source : ControlsToPassOn(node, readers.size())) {
    for (Node* reader : readers) reader->AddControl(*source);
  }
}

void Rewriter::Dissolve(Node& node) {
  ReleaseWaiters(node);
  graph_.Remove(node);
}

void Rewriter::RemoveIfUnused(Node& root) {
  absl::InlinedVector<Node*, 8> pending = {&root};
  while (!pending.empty()) {
    Node& node = *pending.back();
    pending.pop_back();
    if (node.removed() || node.listed() || node.HasDataReaders()) continue;
    // Waiting for a constant achieves nothing by itself; frozen graphs do it for every former variable.
    const bool waited_for_in_vain = node.Is("Const") || (node.Is("Identity") && ConstantOf(node));
    if (!node.uses().empty() && !waited_for_in_vain) continue;
    if (IsAnyPlaceholder(node) || (!waited_for_in_vain && effects().Of(node) != Effect::kNone)) continue;
    for (const Output& edge : node.inputs()) pending.push_back(edge.node);
    for (const Output& edge : node.controls()) pending.push_back(edge.node);
    Dissolve(node);
  }
}

}  // namespace graph_transforms
