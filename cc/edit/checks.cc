#include "cc/edit/checks.h"

#include <algorithm>
#include <deque>

#include "absl/container/flat_hash_set.h"
#include "cc/freeze/input_shapes.h"
#include "cc/graph/order.h"
#include "cc/graph/writer.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {
namespace {

// Goes through what a node depends on, nearest first.
class Search {
 public:
  explicit Search(Node& start) : pending_{&start}, found_{&start} {}

  bool done() const { return pending_.empty(); }
  bool Found(const Node& node) const { return found_.contains(&node); }
  Node& Next() {
    Node& node = *pending_.front();
    pending_.pop_front();
    return node;
  }
  void LookBehind(const Node& node) {
    for (const auto& edges : {node.inputs(), node.controls()}) {
      for (const Output& edge : edges) {
        if (!IsBackEdge(*edge, node) && found_.insert(edge.node).second) pending_.push_back(edge.node);
      }
    }
  }

 private:
  std::deque<Node*> pending_;
  absl::flat_hash_set<const Node*> found_;
};

// Nothing that `ancestor` depends on can depend on it. Searching that too, a little faster, ends the search early for
// the usual edit, whose new nodes read what is just behind the old one.
bool DependsOn(Node& node, Node& ancestor) {
  constexpr int kLead = 4;
  Search from_node(node), from_ancestor(ancestor);
  while (!from_node.done()) {
    for (int step = 0; step < kLead && !from_ancestor.done(); ++step) from_ancestor.LookBehind(from_ancestor.Next());
    const Node& next = from_node.Next();
    if (&next == &ancestor) return true;
    if (!from_ancestor.Found(next)) from_node.LookBehind(next);
  }
  return false;
}

std::string Spell(const Operand& operand) {
  const Output* tensor = std::get_if<Output>(&operand);
  return tensor ? absl::StrCat("'", SpellEdge(*tensor), "'") : "the value";
}

Fact FactOf(const Operand& operand, Shapes& shapes) {
  if (const Output* tensor = std::get_if<Output>(&operand)) return {shapes.Of(*tensor), shapes.KnownValue(*tensor)};
  const Tensor& value = std::get<Tensor>(operand);
  return {value.dims(), value.size() <= kMostFollowedElements ? std::optional(value) : std::nullopt};
}

}  // namespace

std::optional<DataType> TypeOf(const Operand& operand) {
  const Output* tensor = std::get_if<Output>(&operand);
  return tensor ? OutputType(*tensor) : std::get<Tensor>(operand).dtype();
}

PartialShape ShapeOf(const Operand& operand, Shapes& shapes) {
  const Output* tensor = std::get_if<Output>(&operand);
  return tensor ? shapes.Of(*tensor) : std::get<Tensor>(operand).dims();
}

int VisibleOutputCount(const Node& node) {
  constexpr int kMostPorts = 1 << 20;
  if (const std::optional<int> count = OutputCount(node)) return *count;
  int last = 0;
  for (int port : node.ReadPorts()) last = std::max(last, port);
  for (const Output& output : node.graph().interface().Tensors(Interface::kOutputs)) {
    if (output.node == &node) last = std::max(last, output.port);
  }
  return std::min(last, kMostPorts) + 1;
}

const OpDef& DefinitionOf(std::string_view op) {
  if (const OpDef* def = Op(op).def()) return *def;
  throw Invalid("there is no op '", op, "'. tf.raw_ops lists TensorFlow's, and load_library loads custom ones");
}

std::string TypeOfAttr(std::string_view op, std::string_view key) {
  std::vector<std::string_view> keys;
  for (const OpDef::AttrDef& attr : DefinitionOf(op).attr()) {
    if (attr.name() == key) return attr.type();
    keys.push_back(attr.name());
  }
  throw Invalid(op, " has no attribute '", key, "'.", DidYouMean(key, keys));
}

std::vector<std::optional<DataType>> CompleteInputTypes(std::string_view op,
                                                        std::vector<std::optional<DataType>> types) {
  const OpDef& def = DefinitionOf(op);
  std::vector<const OpDef::ArgDef*> arguments;
  for (const OpDef::ArgDef& argument : def.input_arg()) {
    const bool is_list = !argument.number_attr().empty() || !argument.type_list_attr().empty();
    const int count = is_list ? static_cast<int>(types.size()) - def.input_arg_size() + 1 : 1;
    arguments.insert(arguments.end(), std::max(count, 0), &argument);
  }
  if (arguments.size() != types.size()) return types;
  std::map<std::string_view, DataType> by_attr;
  for (size_t slot = 0; slot < types.size(); ++slot) {
    const std::string& attr = arguments[slot]->type_attr();
    if (types[slot] && !attr.empty()) by_attr.emplace(attr, *types[slot]);
  }
  for (size_t slot = 0; slot < types.size(); ++slot) {
    if (types[slot]) continue;
    if (arguments[slot]->type() != tensorflow::DT_INVALID) types[slot] = arguments[slot]->type();
    if (by_attr.count(arguments[slot]->type_attr())) types[slot] = by_attr[arguments[slot]->type_attr()];
  }
  return types;
}

void CheckEditable(const Node& node) {
  if (!IsControlFlow(node) && !node.IsAnyOf({"_Arg", "_Retval"})) return;
  throw Invalid("node '", node.name(), "' cannot be edited: a loop, branch or function relies on each ", node.op());
}

void CheckNoCycle(const Operand& source, Node& reader) {
  const Output* tensor = std::get_if<Output>(&source);
  if (!tensor) return;
  if (IsNextIteration(**tensor)) throw Invalid(Spell(source), " closes a loop, so only that loop's Merge may read it");
  if (DependsOn(**tensor, reader)) {
    throw Invalid(Spell(source), " depends on node '", reader.name(), "', so the edit would make a cycle");
  }
}

void CheckCanStandFor(const Operand& replacement, Output old, Shapes& shapes) {
  const auto refusal = [&](std::string_view found, std::string_view wanted) {
    return Invalid(Spell(replacement), " cannot stand for ", Spell(old), ": it is ", found, ", not ", wanted);
  };
  const std::optional<DataType> dtype = TypeOf(replacement), old_dtype = OutputType(old);
  if (dtype && old_dtype && dtype != old_dtype) throw refusal(TypeName(*dtype), TypeName(*old_dtype));
  const PartialShape shape = ShapeOf(replacement, shapes), old_shape = shapes.Of(old);
  if (shape && !MergeShapes(old_shape, *shape)) {
    throw refusal("of shape " + ShapeString(shape), ShapeString(old_shape));
  }
}

Draft::Draft(Rewriter& rw, std::string_view name, std::string_view op, absl::Span<const Operand> operands)
    : rw_(rw),
      operands_(operands.begin(), operands.end()),
      scratch_(rw.graph().shared_pool()),
      node_(scratch_.Add(name, op)) {
  for (const Operand& operand : operands) {
    node_.AddInput(scratch_.Add("input", "Placeholder").SetType("dtype", TypeOf(operand).value_or(DataType())));
  }
}

void Draft::Check() try {
  for (int slot = 0; slot < node_.input_count(); ++slot) {
    const Operand& operand = operands_[slot];
    const std::optional<DataType> given = TypeOf(operand), wanted = InputType(node_, slot);
    if (given && wanted && given != wanted) {
      throw Invalid("input ", slot, " must be ", TypeName(*wanted), ", but ", Spell(operand), " is ", TypeName(*given));
    }
    const Output* tensor = std::get_if<Output>(&operand);
    if (TakesReferenceAt(node_, slot) && !(tensor && IsReference(*tensor))) {
      throw Invalid("input ", slot, " must be a reference variable");
    }
  }
  if (!node_.op_info().def()) return;
  std::vector<Fact> facts;
  std::vector<const Fact*> inputs;
  for (const Operand& operand : operands_) facts.push_back(FactOf(operand, rw_.shapes()));
  for (const Fact& fact : facts) inputs.push_back(&fact);
  const absl::Status status = rw_.shapes().evaluator().InferShapes(node_, inputs).status();
  if (!status.ok()) throw Invalid(status.message().substr(0, status.message().find('\n')));
} catch (const Error& error) {
  throw error.Within(absl::StrCat("the ", node_.op(), " node '", node_.name(), "' would be invalid"));
}

}  // namespace graph_transforms
