#include "cc/rewrite/shapes.h"

#include <algorithm>

#include "cc/graph/ports.h"
#include "cc/rewrite/op_kinds.h"

namespace graph_transforms {
namespace {

Fact OfConst(const Node& node) {
  const tensorflow::TensorProto& proto = node.attr(kValueAttr).tensor();
  Fact fact{ShapeOf(proto.tensor_shape()), std::nullopt};
  const int64_t count = fact.shape ? ElementCount(*fact.shape) : -1;
  const bool is_small = count == 1 || (count <= kMostFollowedElements && IsIndexType(proto.dtype()));
  if (is_small) fact.value = node.value();
  return fact;
}

// Where TensorFlow's shape function would claim more than is certain.
bool HasUnsteadyShape(const Node& node) {
  // A reference variable may be assigned another shape.
  const auto reshapes = [](const Use& use) {
    return use.reader->Is("Assign") && !use.reader->attr("validate_shape").b();
  };
  if (node.Is("VariableV2")) return std::any_of(node.uses().begin(), node.uses().end(), reshapes);
  // Without stated shapes TensorFlow assumes that a loop keeps those it starts with.
  if (node.IsAnyOf({"While", "StatelessWhile"})) return node.attr("output_shapes").list().shape().empty();
  // The cross entropy's kernel broadcasts its operands, but its shape function takes them for equal.
  return node.IsAnyOf({"Variable", "SoftmaxCrossEntropyWithLogits"});
}

}  // namespace

PartialShape Broadcast(const PartialShape& a, const PartialShape& b) {
  if (!a || !b) return std::nullopt;
  Dims dims = a->size() >= b->size() ? *a : *b;
  const Dims& shorter = a->size() >= b->size() ? *b : *a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = dims[dims.size() - shorter.size() + i];
    const int64_t other = shorter[i];
    if (size == other || other == 1) continue;
    // An unknown size must be either 1 or the known size that it meets.
    size = size == 1 || (size < 0 && other >= 0) ? other : size >= 0 && other < 0 ? size : -1;
  }
  return dims;
}

PartialShape Refined(PartialShape shape, const PartialShape& hint) {
  if (!shape) return hint;
  for (size_t axis = 0; hint && hint->size() == shape->size() && axis < hint->size(); ++axis) {
    if ((*shape)[axis] < 0 && (*hint)[axis] >= 0) (*shape)[axis] = (*hint)[axis];
  }
  return shape;
}

PartialShape CommonShape(PartialShape a, const PartialShape& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  for (size_t axis = 0; axis < a->size(); ++axis) {
    if ((*a)[axis] != (*b)[axis]) (*a)[axis] = -1;
  }
  return a;
}

std::optional<Dims> MergeShapes(const PartialShape& a, const Dims& b) {
  if (!a) return b;
  if (a->size() != b.size()) return std::nullopt;
  Dims both = b;
  for (size_t axis = 0; axis < both.size(); ++axis) {
    if (both[axis] < 0) both[axis] = (*a)[axis];
    if ((*a)[axis] >= 0 && (*a)[axis] != both[axis]) return std::nullopt;
  }
  return both;
}

PartialShape Shapes::WithoutSymbols(PartialShape shape) {
  for (size_t axis = 0; shape && axis < shape->size(); ++axis) (*shape)[axis] = std::max<int64_t>((*shape)[axis], -1);
  return shape;
}

std::optional<Tensor> Shapes::KnownValue(Output output) {
  const Fact& fact = FactAbout(output);
  return fact.partial ? std::nullopt : fact.value;
}

std::vector<int64_t> Shapes::PartialValue(Output output) {
  const Fact& fact = FactAbout(output);
  return fact.partial ? fact.value->Ints() : std::vector<int64_t>();
}

std::vector<PartialShape> Shapes::IfNotFed(Node& node) {
  FactAbout(node);
  std::vector<PartialShape> shapes;
  for (const Fact& fact : Infer(node)) shapes.push_back(WithoutSymbols(fact.shape));
  return shapes;
}

void Shapes::OnChange(Node& changed) {
  if (!walk_.Forget(changed)) return;
  for (std::vector<const Node*> pending = {&changed}; !pending.empty();) {
    const Node& node = *pending.back();
    pending.pop_back();
    for (const Use& use : node.uses()) {
      if (!use.is_control() && walk_.Forget(*use.reader)) pending.push_back(use.reader);
    }
  }
}

const Fact& Shapes::FactAbout(Output output) {
  walk_.Visit(*output, [&](Node& node) {
    // Anything may be fed in place of a computed tensor.
    Facts facts = node.fed() && !IsAnyPlaceholder(node) ? Facts() : Infer(node);
    if (trust_stored_shapes_ || node.fed()) {
      const auto& stored = node.attr(kOutputShapesAttr).list().shape();
      facts.resize(std::max<size_t>(facts.size(), stored.size()));
      for (int port = 0; port < stored.size(); ++port)
        facts[port].shape = Refined(facts[port].shape, ShapeOf(stored[port]));
    }
    for (int port = 0; port < static_cast<int>(facts.size()); ++port) {
      PartialShape& shape = facts[port].shape;
      for (int axis = 0; shape && axis < static_cast<int>(shape->size()); ++axis) {
        if ((*shape)[axis] == -1) (*shape)[axis] = symbols_.NewSize({{{node, port}, axis}});
      }
    }
    facts_[node] = std::move(facts);
  });
  return Recorded(output);
}

const Fact& Shapes::Recorded(Output output) {
  static const Fact nothing;
  const Facts& facts = facts_[*output];
  return static_cast<size_t>(output.port) < facts.size() ? facts[output.port] : nothing;
}

Shapes::Facts Shapes::Infer(const Node& node) {
  const auto just = [](PartialShape shape) { return Facts{{std::move(shape), std::nullopt}}; };
  if (node.Is("Const")) return {OfConst(node)};
  if (!node.op_info().def() || HasUnsteadyShape(node)) return {};
  if (node.Is("ReadVariableOp") && node.input(0)->Is("VarHandleOp"))
    return just(ShapeOf(node.input(0)->attr("shape").shape()));

  for (const Output& edge : node.inputs()) {
    if (IsBackEdge(*edge, node)) return {};
    facts_[*edge];  // Makes room first, as that moves the facts.
  }
  absl::InlinedVector<const Fact*, 4> inputs;
  for (const Output& edge : node.inputs()) inputs.push_back(&Recorded(edge));

  // The most common ops need no shape function, and a Reshape's loses track of symbols.
  Facts outputs;
  if (IsUnary(node) || (node.Is("Identity") && inputs.size() == 1)) {
    outputs = just(inputs[0]->shape);
  } else if (IsBinary(node)) {
    outputs = just(Broadcast(inputs[0]->shape, inputs[1]->shape));
  } else if (IsMerge(node) && !inputs.empty()) {
    // TensorFlow's function would take any two unknown sizes for equal.
    outputs = {{inputs[0]->shape, std::nullopt}, {Dims(), std::nullopt}};
    for (const Fact* input : inputs) outputs[0].shape = CommonShape(outputs[0].shape, input->shape);
  } else if (node.Is("Reshape") && inputs.size() == 2 && inputs[1]->value && inputs[1]->value->rank() == 1) {
    outputs = just(OfReshape(*inputs[0], *inputs[1]));
  } else {
    outputs = AskTensorFlow(node, inputs);
  }
  if (IsMeasuring(node)) {
    for (size_t port = 0; port < outputs.size(); ++port) Measure(node, inputs[port]->shape, outputs[port]);
  } else if (!inputs.empty() && !outputs.empty()) {
    FollowValues(node, inputs, outputs);
  }
  return outputs;
}

Shapes::Facts Shapes::AskTensorFlow(const Node& node, Inputs given) {
  // A shape function takes the elements of a partial value for sizes, so those that may be negative lose their symbol.
  std::vector<Fact> adjusted;
  absl::InlinedVector<const Fact*, 4> inputs(given.begin(), given.end());
  for (const Fact*& input : inputs) {
    if (!input->partial) continue;
    std::vector<int64_t> elements = input->value->Ints();
    for (int64_t& element : elements) element = symbols_.IsSize(element) ? element : -1;
    adjusted.reserve(inputs.size());
    const Tensor sizes = Tensor::OfInts(input->value->dtype(), input->value->dims(), elements);
    input = &adjusted.emplace_back(Fact{input->shape, sizes, true});
  }
  Facts outputs;
  for (PartialShape& shape : evaluator_.InferShapes(node, inputs).value_or(std::vector<PartialShape>())) {
    outputs.push_back({std::move(shape), std::nullopt});
  }
  // The axes that a StridedSlice does not mention stay as they are.
  if (node.Is("StridedSlice") && !outputs.empty() && outputs[0].shape && inputs[0]->shape && inputs[1]->value &&
      node.attr("ellipsis_mask").i() == 0) {
    const Dims& whole = *inputs[0]->shape;
    const int64_t rest = std::min<int64_t>(whole.size() - inputs[1]->value->size(), outputs[0].shape->size());
    if (rest > 0) std::copy(whole.end() - rest, whole.end(), outputs[0].shape->end() - rest);
  }
  // Range(0, n, 1) has n elements.
  const auto scalar = [&](int slot) {
    return inputs[slot]->value ? inputs[slot]->value->Ints() : std::vector<int64_t>();
  };
  if (node.Is("Range") && !outputs.empty() && inputs[1]->partial && scalar(1).size() == 1 &&
      scalar(0) == std::vector<int64_t>{0} && scalar(2) == std::vector<int64_t>{1}) {
    outputs[0].shape = Dims{scalar(1)[0]};
  }
  return outputs;
}

PartialShape Shapes::OfReshape(const Fact& input, const Fact& wanted) {
  const std::vector<int64_t> elements = wanted.value->Ints();
  Dims dims(elements.begin(), elements.end());
  for (int64_t& size : dims) size = size >= 0 || (wanted.partial && symbols_.IsSize(size)) ? size : -1;
  if (!input.shape || std::count(dims.begin(), dims.end(), -1) != 1) return dims;

  // The open size is what the others leave. An unknown size may be 0, so it is never divided by: it only cancels
  // itself.
  // An unknown number is not left open: beside a size of 0, it may be anything.
  const bool is_open = std::count(elements.begin(), elements.end(), -1) == 1;
  if (!is_open && std::any_of(dims.begin(), dims.end(), IsSymbol)) return dims;
  Dims rest = *input.shape, known;
  for (int64_t size : dims) {
    if (size >= 0) known.push_back(size);
    if (!IsSymbol(size)) continue;
    const auto same = std::find(rest.begin(), rest.end(), size);
    if (same == rest.end()) return dims;
    rest.erase(same);
  }
  *std::find(dims.begin(), dims.end(), -1) =
      symbols_.Quotient(symbols_.Product(rest), ElementCount(known)).value_or(-1);
  return dims;
}

}  // namespace graph_transforms
