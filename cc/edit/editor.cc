#include "cc/edit/editor.h"

#include <algorithm>

#include "cc/graph/writer.h"
#include "cc/rewrite/builder.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {
namespace {

std::vector<Operand> OperandsOf(const Node& node) {
  const std::vector<Output> inputs = node.CopyInputs();
  return {inputs.begin(), inputs.end()};
}

std::vector<std::optional<DataType>> OutputTypes(Node& node) {
  std::vector<std::optional<DataType>> types;
  for (int port = 0; port < OutputCount(node).value_or(0); ++port) types.push_back(OutputType({node, port}));
  return types;
}

// Refuses the ops that mean something only with others, or to the interface.
void CheckCanBeAdded(const Node& node) {
  if (IsAnyPlaceholder(node)) throw Invalid("an input cannot be added; to put nodes in front of one, use connect()");
  if (node.Is("Const")) throw Invalid("a Const is added with constant()");
  if (IsControlFlow(node) || node.op().front() == '_') throw Invalid(node.op(), " is for TensorFlow alone to add");
}

bool IsOutput(Output tensor) {
  if (!tensor->roles().fetched) return false;
  const std::vector<Output> outputs = tensor->graph().interface().Tensors(Interface::kOutputs);
  return std::count(outputs.begin(), outputs.end(), tensor) > 0;
}

}  // namespace

void Editor::CheckNewName(std::string_view name) const {
  if (!IsLegalNodeName(name)) {
    throw Invalid("'", name, "' cannot be a node's name: start with a letter or digit, and use only those and _ . / -");
  }
  if (graph().Find(name)) throw Invalid("there is already a node named '", name, "'");
}

Node& Editor::AddConst(const Tensor& value, std::string_view name) {
  if (!name.empty()) CheckNewName(name);
  const int64_t edits = graph().edits();
  Node& node = matched_ ? Builder(rw_, *matched_).Const(value) : graph().Add("Const", "Const");
  node.SetValue(value);
  if (!name.empty() && name != node.name()) graph().Rename(node, name);
  if (matched_) added_.push_back(&node);
  edits_from_adding_ += graph().edits() - edits;
  return node;
}

Output Editor::Place(const Operand& operand, absl::Span<const Output> beside) {
  const Tensor* value = std::get_if<Tensor>(&operand);
  const Output tensor = value ? AddConst(*value, "") : std::get<Output>(operand);
  const bool is_free = tensor->Is("Const") && tensor->uses().empty() && tensor->controls().empty() && !tensor->listed();
  for (const Output& other : beside) {
    if (is_free && rw_.conditions().IsConditional(other)) rw_.KeepInside(*tensor, other);
  }
  if (is_free && !tensor->controls().empty()) rw_.ForgetAnalyses();
  return tensor;
}

Node& Editor::Add(std::string_view op, absl::Span<const Operand> operands,
                  const std::map<std::string, AttrValue>& attrs, std::string_view name) {
  const OpDef& def = DefinitionOf(op);
  if (!name.empty()) CheckNewName(name);
  Draft draft(rw_, name.empty() ? op : name, op, operands);
  CheckCanBeAdded(draft.node());
  if (static_cast<int>(operands.size()) < def.input_arg_size()) {
    throw Invalid(op, " takes ", def.input_arg_size(), " inputs, not ", operands.size());
  }
  SetAttrsFromInputs(draft.node());
  for (const auto& [key, value] : attrs) draft.node().SetAttr(key, value);
  draft.Check();

  const int64_t other_edits = graph().edits() - edits_from_adding_;
  std::vector<Output> tensors, inputs;
  for (const Operand& operand : operands) {
    if (const Output* tensor = std::get_if<Output>(&operand)) tensors.push_back(*tensor);
  }
  for (const Operand& operand : operands) inputs.push_back(Place(operand, tensors));
  Node& node = matched_ ? Builder(rw_, *matched_).Copy(draft.node(), inputs) : graph().Add(op, op);
  node.SetInputs(inputs);
  node.CopyAllAttrs(draft.node());
  if (!name.empty() && name != node.name()) graph().Rename(node, name);
  if (matched_) added_.push_back(&node);
  edits_from_adding_ = graph().edits() - other_edits;
  return node;
}

void Editor::Replace(Output old, const Operand& replacement) {
  const Output* tensor = std::get_if<Output>(&replacement);
  if (tensor && *tensor == old) return;
  CheckEditable(*old);
  if (old->fed()) {
    throw Invalid("node '", old->name(), "' cannot be replaced: its value is set from outside. To put nodes in front ",
                  "of an input, use connect(); to fix its value, freeze_inputs");
  }
  for (const Use& use : old->uses()) {
    if (use.port != old.port || !TakesReferenceAt(*use.reader, use.slot)) continue;
    throw Invalid("node '", old->name(), "' cannot be replaced: '", use.reader->name(), "' assigns to it");
  }
  CheckNoCycle(replacement, *old);
  CheckCanStandFor(replacement, old, rw_.shapes());

  const bool has_other_ports = old.port > 0 || old->UsesHigherPort();
  if (has_other_ports && IsOutput(old)) {
    throw Invalid("'", SpellEdge(old), "' cannot be replaced: it is an output, and its node has others in use. ",
                  "Choose new outputs instead");
  }
  if (has_other_ports) return ReplaceOnePort(old, Place(replacement, {old}));
  // Replacing leaves an Identity where it must, so replacing that by its input again would never end.
  if (tensor && old->Is("Identity") && old->input(0) == *tensor) {
    if (const std::optional<std::string_view> why = rw_.Bypass(*old)) rw_.Decline(*old, *why);
    return;
  }
  rw_.Replace(*old, Place(replacement, {}));
}

// The node stays for as long as its other outputs are needed.
void Editor::ReplaceOnePort(Output old, Output replacement) {
  const std::vector<int> ports = old->ReadPorts();
  if (std::count(ports.begin(), ports.end(), old.port) == 0) return;
  Node& stand_in = Builder(rw_, *old).Op("Identity", {old});
  old->MoveReaders([&](int port) { return port == old.port ? Output(stand_in) : Output(*old, port); });
  stand_in.SetInput(0, old);
  rw_.InheritControls(stand_in, *old);
  rw_.Replace(stand_in, replacement);
}

// The stored shapes from here on may no longer hold, and TensorFlow refuses a graph in which they do not.
void Editor::ForgetShapesFrom(Node& changed) {
  for (std::vector<Node*> pending = {&changed}; !pending.empty();) {
    Node& node = *pending.back();
    pending.pop_back();
    if (&node != &changed && (node.fed() || !node.FindAttr(kOutputShapesAttr))) continue;
    node.RemoveAttr(kOutputShapesAttr);
    for (const Use& use : node.uses()) {
      if (use.reader != &changed) pending.push_back(use.reader);
    }
  }
  if (!matched_) rw_.ForgetAnalyses();
}

void Editor::SetInput(Node& node, int slot, const Operand& operand) {
  CheckEditable(node);
  if (slot < 0 || slot >= node.input_count()) throw Invalid("node '", node.name(), "' has no input ", slot);
  const Output old = node.input(slot);
  if (const Output* tensor = std::get_if<Output>(&operand); tensor && *tensor == old) return;
  CheckNoCycle(operand, node);
  if (!node.op_info().def()) CheckCanStandFor(operand, old, rw_.shapes());
  std::vector<Operand> operands = OperandsOf(node);
  operands[slot] = operand;
  Draft draft(rw_, node.name(), node.op(), operands);
  draft.node().CopyAllAttrs(node);
  draft.Check();

  node.SetInput(slot, Place(operand, {old}));
  if (ConstBehind(old)) rw_.InheritConstantControls(node, old);
  rw_.RemoveIfUnused(*old);
  ForgetShapesFrom(node);
}

void Editor::SetAttr(Node& node, std::string_view key, const AttrValue& value) {
  CheckEditable(node);
  Draft draft(rw_, node.name(), node.op(), OperandsOf(node));
  draft.node().CopyAllAttrs(node);
  draft.node().SetAttr(key, value);
  draft.Check();
  if (OutputTypes(draft.node()) != OutputTypes(node)) {
    throw Invalid("setting '", key, "' would change the types or the number of the outputs of node '", node.name(),
                  "'; add a new node instead");
  }
  if (draft.node().FindAttr(key) == node.FindAttr(key)) return;
  node.SetAttr(key, value);
  ForgetShapesFrom(node);
}

void Editor::SetValue(Output constant, const Tensor& value) {
  Node* source = ConstBehind(constant);
  const std::optional<Tensor> old = source ? source->value() : std::nullopt;
  if (!old) throw Invalid("'", SpellEdge(constant), "' is not a constant");
  if (old->dtype() != value.dtype() || old->dims() != value.dims()) {
    throw Invalid("'", SpellEdge(constant), "' is ", TypeName(old->dtype()), " ", ShapeString(old->dims()),
                  ", but the value is ", TypeName(value.dtype()), " ", ShapeString(value.dims()),
                  "; set_input() gives one reader another shape");
  }
  const std::optional<Use> use = constant->SoleDataUse();
  if (matched_ && !(use && IsPrivateConstant(constant, *use->reader))) {
    throw Invalid("'", SpellEdge(constant), "' has other readers; set_input() gives one of them a value of its own");
  }
  source->SetValue(value);
  if (!IsFloat(value.dtype()) || value.rank() == 0) ForgetShapesFrom(*source);  // Weights decide no shape.
}

void Editor::Rename(Node& node, std::string_view name) {
  if (name == node.name()) return;
  CheckNewName(name);
  if (matched_ && node.listed()) throw Invalid("a rule cannot rename '", node.name(), "': it is an input or output");
  graph().Rename(node, name);
}

void Editor::Remove(Node& node) {
  CheckEditable(node);
  if (node.listed()) throw Invalid("node '", node.name(), "' cannot be removed: it is an input or output");
  for (const Use& use : node.uses()) {
    if (use.is_control()) continue;
    throw Invalid("node '", node.name(), "' cannot be removed: '", use.reader->name(), "' reads it. Use bypass()");
  }
  rw_.Dissolve(node);
}

void Editor::FinishRule() {
  // The worklist takes any edit for progress, and would try the rule again without end.
  if (!added_.empty() && graph().edits() - edits_at_start_ == edits_from_adding_) {
    throw Invalid("it added the node '", added_.back()->name(), "' and did not use it. Check first, and then edit");
  }
  for (auto node = added_.rbegin(); node != added_.rend(); ++node) rw_.RemoveIfUnused(**node);
}

}  // namespace graph_transforms
