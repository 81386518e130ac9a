#include "cc/graph/ports.h"

#include <algorithm>

#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {
namespace {

using Arguments = google::protobuf::RepeatedPtrField<OpDef::ArgDef>;

// Keeps sums of port counts, which come from the model, far from overflow.
constexpr int64_t kMostPorts = 1 << 20;

int LengthOf(const Node& node, const OpDef::ArgDef& argument) {
  if (!argument.number_attr().empty()) return std::clamp<int64_t>(node.attr(argument.number_attr()).i(), 0, kMostPorts);
  return argument.type_list_attr().empty() ? 1 : node.attr(argument.type_list_attr()).list().type_size();
}

// The argument that covers `index`, which becomes the position within it.
const OpDef::ArgDef* ArgumentAt(const Node& node, const Arguments& arguments, int& index) {
  for (const OpDef::ArgDef& argument : arguments) {
    const int length = LengthOf(node, argument);
    if (index < length) return index >= 0 ? &argument : nullptr;
    index -= length;
  }
  return nullptr;
}

const OpDef::ArgDef* InputArgumentAt(const Node& node, int& slot) {
  const OpDef* def = node.op_info().signature();
  return def ? ArgumentAt(node, def->input_arg(), slot) : nullptr;
}

const OpDef::ArgDef* OutputArgumentAt(const Node& node, int& port) {
  const OpDef* def = node.op_info().signature();
  return def ? ArgumentAt(node, def->output_arg(), port) : nullptr;
}

std::optional<DataType> TypeOf(const Node& node, const OpDef::ArgDef* argument, int index) {
  if (!argument) return std::nullopt;
  DataType dtype = argument->type();
  if (!argument->type_attr().empty()) dtype = node.attr(argument->type_attr()).type();
  if (!argument->type_list_attr().empty()) dtype = node.attr(argument->type_list_attr()).list().type(index);
  if (dtype == tensorflow::DT_INVALID) return std::nullopt;
  return WithoutRef(dtype);
}

}  // namespace

std::optional<int> OutputCount(const Node& node) {
  const OpDef* def = node.op_info().signature();
  if (!def) return std::nullopt;
  int64_t count = 0;
  for (const OpDef::ArgDef& argument : def->output_arg()) count += LengthOf(node, argument);
  return std::min(count, kMostPorts);
}

std::optional<DataType> InputType(const Node& node, int slot) {
  const OpDef::ArgDef* argument = InputArgumentAt(node, slot);
  return TypeOf(node, argument, slot);
}

std::optional<DataType> OutputType(Output output) {
  if (output->op_info().signature()) {
    const OpDef::ArgDef* argument = OutputArgumentAt(*output, output.port);
    return TypeOf(*output, argument, output.port);
  }
  for (const Use& use : output->uses()) {
    if (use.port != output.port) continue;
    if (const std::optional<DataType> dtype = InputType(*use.reader, use.slot)) return dtype;
  }
  return std::nullopt;
}

bool IsReference(Output output) {
  const OpDef::ArgDef* argument = OutputArgumentAt(*output, output.port);
  return argument && argument->is_ref();
}

bool TakesReferenceAt(const Node& node, int slot) {
  const OpDef::ArgDef* argument = InputArgumentAt(node, slot);
  return argument && argument->is_ref();
}

bool TakesReference(const Node& node) {
  const OpDef* def = node.op_info().signature();
  return def && std::any_of(def->input_arg().begin(), def->input_arg().end(), [](const auto& a) { return a.is_ref(); });
}

std::optional<int> PortNamed(const Node& node, std::string_view output_name, int index) {
  const OpDef* def = node.op_info().signature();
  if (!def || index < 0) return std::nullopt;
  int64_t first = 0;
  for (const OpDef::ArgDef& argument : def->output_arg()) {
    const int length = LengthOf(node, argument);
    if (argument.name() == output_name && index < length && first < kMostPorts) return first + index;
    first += length;
  }
  return std::nullopt;
}

std::optional<std::string> NameOfPort(Output output) {
  const OpDef::ArgDef* argument = OutputArgumentAt(*output, output.port);
  if (!argument) return std::nullopt;
  return absl::StrCat(argument->name(), ":", output.port);
}

PartialShape DeclaredShape(const Node& placeholder) {
  constexpr int kFirstVersionWithScalarPlaceholders = 22;  // Before it, no dimensions meant any shape.
  const PartialShape shape = ShapeOf(placeholder.attr("shape").shape());
  const bool is_old = placeholder.graph().producer() < kFirstVersionWithScalarPlaceholders;
  return is_old && shape == Dims() ? std::nullopt : shape;
}

}  // namespace graph_transforms
