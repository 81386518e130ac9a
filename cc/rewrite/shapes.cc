#include "cc/rewrite/shapes.h"

#include <algorithm>

#include "cc/graph/ports.h"

namespace graph_transforms {
namespace {

// Larger tensors are data, not shapes.
constexpr int64_t kMostFollowedElements = 256;

bool IsIndexType(DataType dtype) { return dtype == tensorflow::DT_INT32 || dtype == tensorflow::DT_INT64; }

void SetValue(Fact& fact, const Tensor& value) {
  const std::vector<int64_t> elements = value.Ints();
  fact.shape = value.dims();
  fact.value = value;
  fact.partial = std::count(elements.begin(), elements.end(), Fact::kUnknown) > 0;
}

Fact OfConst(const Node& node) {
  const tensorflow::TensorProto& proto = node.attr(kValueAttr).tensor();
  Fact fact{ShapeOf(proto.tensor_shape()), std::nullopt};
  const int64_t count = fact.shape ? ElementCount(*fact.shape) : -1;
  if (count == 1 || (count <= kMostFollowedElements && IsIndexType(proto.dtype()))) fact.value = node.value();
  return fact;
}

// The result of Shape, ShapeN, Size or Rank on a tensor of this shape.
void Measure(const Node& node, const PartialShape& shape, Fact& result) {
  const DataType dtype = node.Is("Rank") ? tensorflow::DT_INT32 : node.attr("out_type").type();
  if (!shape || !IsIndexType(dtype)) return;
  Dims values = *shape;
  if (node.Is("Rank")) values = {static_cast<int64_t>(shape->size())};
  if (node.Is("Size")) values = {ElementCount(*shape)};
  for (int64_t& value : values) {
    if (value < 0 || value > std::numeric_limits<int32_t>::max()) value = Fact::kUnknown;
  }
  const bool scalar = node.IsAnyOf({"Rank", "Size"});
  SetValue(result, Tensor::OfInts(dtype, scalar ? Dims() : Dims{static_cast<int64_t>(values.size())}, values));
}

// Whether the op only moves the elements of this input about, so that unknown ones stay recognisable.
bool MovesElementsOf(const Node& node, int slot) {
  if (node.Is("Pack")) return true;
  if (node.Is("ConcatV2")) return slot + 1 < node.input_count();
  if (node.IsAnyOf({"Concat", "Split"})) return slot > 0;
  if (node.Is("Cast")) return IsIndexType(node.attr("DstT").type());
  return slot == 0 && node.IsAnyOf({"Identity", "StridedSlice", "Slice", "Gather", "GatherV2", "Unpack", "SplitV",
                                    "Reshape", "Squeeze", "ExpandDims"});
}

bool IsElementwise(const Node& node) {
  return node.IsAnyOf({"Add", "AddV2", "Sub", "Mul", "FloorDiv", "FloorMod", "Maximum", "Minimum"});
}

Tensor WithUnknownsAsOne(const Tensor& value) {
  std::vector<int64_t> elements = value.Ints();
  std::replace(elements.begin(), elements.end(), Fact::kUnknown, int64_t{1});
  return Tensor::OfInts(value.dtype(), value.dims(), elements);
}

// An element of an elementwise result is unknown where one of either operand is.
Tensor WithUnknownsOf(absl::Span<const Fact* const> operands, const Tensor& result) {
  std::vector<int64_t> elements = result.Ints();
  for (const Fact* operand : operands) {
    if (!operand->partial) continue;
    const std::vector<int64_t> given = operand->value->Ints();
    for (size_t i = 0; i < elements.size(); ++i) {
      if (given.size() != elements.size() || given[i] == Fact::kUnknown) elements[i] = Fact::kUnknown;
    }
  }
  return Tensor::OfInts(result.dtype(), result.dims(), elements);
}

void Refine(PartialShape& shape, const PartialShape& hint) {
  if (!shape) shape = hint;
  if (!hint || hint->size() != shape->size()) return;
  for (size_t axis = 0; axis < hint->size(); ++axis) {
    if ((*shape)[axis] < 0) (*shape)[axis] = (*hint)[axis];
  }
}

}  // namespace

std::optional<Tensor> Shapes::KnownValue(Output output) {
  const Fact& fact = FactAbout(output);
  return fact.partial ? std::nullopt : fact.value;
}

std::vector<PartialShape> Shapes::IfNotFed(Node& node) {
  FactAbout(node);
  std::vector<PartialShape> shapes;
  for (const Fact& fact : Infer(node)) shapes.push_back(fact.shape);
  return shapes;
}

const Fact& Shapes::FactAbout(Output output) {
  walk_.Visit(*output, [&](Node& node) {
    // Anything may be fed in place of a computed tensor.
    std::vector<Fact> facts = node.fed() && !IsAnyPlaceholder(node) ? std::vector<Fact>() : Infer(node);
    if (trust_stored_shapes_ || node.fed()) {
      const auto& stored = node.attr(kOutputShapesAttr).list().shape();
      facts.resize(std::max<size_t>(facts.size(), stored.size()));
      for (int port = 0; port < stored.size(); ++port) Refine(facts[port].shape, ShapeOf(stored[port]));
    }
    facts_[node] = std::move(facts);
  });
  return Recorded(output);
}

const Fact& Shapes::Recorded(Output output) {
  static const Fact nothing;
  const std::vector<Fact>& facts = facts_[*output];
  return static_cast<size_t>(output.port) < facts.size() ? facts[output.port] : nothing;
}

std::vector<Fact> Shapes::Infer(const Node& node) {
  if (!node.op_info().def() || node.Is("Variable")) return {};
  if (node.Is("ReadVariableOp") && node.input(0)->Is("VarHandleOp"))
    return {{ShapeOf(node.input(0)->attr("shape").shape()), std::nullopt}};
  // A reference variable may be assigned another shape.
  const auto reshapes = [](const Use& use) {
    return use.reader->Is("Assign") && !use.reader->attr("validate_shape").b();
  };
  if (node.Is("VariableV2") && std::any_of(node.uses().begin(), node.uses().end(), reshapes)) return {};
  // Without stated shapes TensorFlow assumes that a loop keeps those it starts with.
  if (node.IsAnyOf({"While", "StatelessWhile"}) && node.attr("output_shapes").list().shape().empty()) return {};
  if (node.Is("Const")) return {OfConst(node)};

  absl::InlinedVector<const Fact*, 4> inputs;
  for (const Output& edge : node.inputs()) {
    if (IsBackEdge(*edge, node)) return {};
    inputs.push_back(&Recorded(edge));
  }
  const absl::StatusOr<std::vector<PartialShape>> shapes = evaluator_.InferShapes(node, inputs);
  if (!shapes.ok()) return {};
  std::vector<Fact> outputs;
  for (const PartialShape& shape : *shapes) outputs.push_back({shape, std::nullopt});
  if (Measures(node)) {
    for (size_t port = 0; port < outputs.size(); ++port) Measure(node, inputs[port]->shape, outputs[port]);
  } else if (!inputs.empty()) {
    FollowValues(node, inputs, outputs);
  }
  return outputs;
}

void Shapes::FollowValues(const Node& node, absl::Span<const Fact* const> inputs, std::vector<Fact>& outputs) {
  const bool elementwise = IsElementwise(node);
  std::vector<Tensor> values;
  bool moves = false;
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    const Fact& input = *inputs[slot];
    const bool moved = MovesElementsOf(node, slot);
    moves |= moved;
    if (input.value && IsIndexType(input.value->dtype()) && (!input.partial || moved || elementwise)) {
      values.push_back(input.partial && elementwise ? WithUnknownsAsOne(*input.value) : *input.value);
    } else if (moved && node.Is("Pack") && input.shape == Dims() && IsIndexType(node.attr("T").type())) {
      values.push_back(Tensor::OfInts(node.attr("T").type(), {}, {Fact::kUnknown}));
    } else {
      return;
    }
  }
  if (!moves && !elementwise) return;
  const auto results = evaluator_.Run(node, values, kMostFollowedElements * sizeof(int64_t));
  for (size_t port = 0; results.ok() && port < outputs.size(); ++port) {
    SetValue(outputs[port], elementwise ? WithUnknownsOf(inputs, (*results)[port]) : (*results)[port]);
  }
}

}  // namespace graph_transforms
