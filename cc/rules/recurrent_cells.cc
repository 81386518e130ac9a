#include "cc/rules/recurrent_cells.h"

#include <algorithm>

#include "cc/rewrite/matcher.h"
#include "cc/tensor/weights.h"

namespace graph_transforms {
namespace {

bool IsPlainMatMul(const Node& node) {
  return node.Is("MatMul") && !node.attr("transpose_a").b() && !node.attr("transpose_b").b();
}

bool SplitsColumns(const Node& node, int parts) {
  return node.Is("Split") && node.attr("num_split").i() == parts &&
         (IsScalar(node.input(0), 1) || IsScalar(node.input(0), -1));
}

bool IsFusedLstm(const Loop& loop, Node& node) {
  const std::optional<LstmGates> gates = MatchLstmGates(node);
  return gates && loop.VariableOf(gates->h) && loop.VariableOf(gates->kernel) &&
         loop.VariableOf(gates->recurrent_kernel) && (!gates->bias || loop.VariableOf(*gates->bias));
}

// For Split(source @ kernel + bias) in three, with weights that are arguments: the source.
std::optional<Output> GruGatesSource(const Loop& loop, Node& node) {
  Output source, kernel, bias;
  const auto layer = m::Op("BiasAdd", m::Op(IsPlainMatMul, m::Any(&source), m::Any(&kernel)), m::Any(&bias));
  if (!SplitsColumns(node, 3) || !MatchOperand(node.input(1), layer)) return std::nullopt;
  if (!loop.VariableOf(kernel) || !loop.VariableOf(bias)) return std::nullopt;
  return OriginOf(source);
}

}  // namespace

bool IsSize(Rewriter& rw, Output number, int64_t size) {
  if (ConstBehind(number)) return ConstantScalar(number) == size;
  return rw.shapes().PartialValue(number) == std::vector<int64_t>{size};
}

bool IsZeros(Output tensor) {
  const std::optional<Tensor> value = ConstantOf(tensor);
  if (value) return IsFloat(value->dtype()) && HasOnlyZeroBits(*value);
  return MatchOperand(tensor, m::OneOf(m::Op("ZerosLike"), m::Op("Fill", m::Any(), m::Scalar(0))));
}

bool IsTooLargeToHold(Dims dims) {
  constexpr int64_t kMostElements = 16 << 20;
  for (int64_t& size : dims) size = std::max<int64_t>(size, 1);
  return ElementCount(dims) < 0 || ElementCount(dims) > kMostElements;
}

std::optional<Output> SequenceOf(Rewriter& rw, const Loop& loop, Output item) {
  Output list, index, sequence;
  if (!MatchOperand(item, m::Op("TensorListGetItem", m::Any(&list), m::Any(&index)))) return std::nullopt;
  const std::optional<Output> start = loop.Fixed(list), limit = loop.Limit();
  if (!start || !limit || !loop.IsStepNumber(index)) return std::nullopt;
  if (!MatchOperand(*start, m::Op("TensorListFromTensor", m::Any(&sequence)))) return std::nullopt;
  const PartialShape shape = rw.shapes().Symbolic(sequence);
  if (!shape || shape->empty() || !IsSize(rw, *limit, shape->front())) return std::nullopt;
  return sequence;
}

std::optional<FilledList> ListFilledBy(const Loop& loop, int variable) {
  FilledList list;
  const Output before = *loop.body().arguments[variable];
  const auto sets_item = m::Op("TensorListSetItem", m::Same(&before), m::Any(&list.index), m::Any(&list.item));
  if (loop.node().listed() || !MatchOperand(loop.Next(variable), sets_item)) return std::nullopt;
  if (!MatchOperand(loop.Start(variable), m::As(&list.start, m::Op("TensorListReserve")))) return std::nullopt;
  list.stacks = loop.FinalReaders(variable);
  const auto stacks = [](const Node* reader) { return reader->Is("TensorListStack") && !reader->fed(); };
  if (!std::all_of(list.stacks.begin(), list.stacks.end(), stacks)) return std::nullopt;
  return list;
}

std::optional<LstmGates> MatchLstmGates(Node& split) {
  if (!SplitsColumns(split, 4)) return std::nullopt;
  LstmGates gates;
  Node* read;
  Output bias;
  const auto sum = m::Op(IsAdd, m::Op(IsPlainMatMul, m::As(&read, m::Op("TensorListGetItem")), m::Any(&gates.kernel)),
                         m::Op(IsPlainMatMul, m::Any(&gates.h), m::Any(&gates.recurrent_kernel)));
  if (MatchOperand(split.input(1), m::OneOf(m::Op("BiasAdd", sum, m::Any(&bias)), m::Op(IsAdd, sum, m::Any(&bias))))) {
    gates.bias = bias;
  } else if (!MatchOperand(split.input(1), sum)) {
    return std::nullopt;
  }
  gates.x = *read;
  return gates;
}

bool ConvertersFuse(const Loop& loop) {
  bool lstm = false, gru_input = false, gru_state = false, writes_outputs = false;
  for (Node& node : *loop.body().graph) {
    lstm |= IsFusedLstm(loop, node);
    const std::optional<Output> source = GruGatesSource(loop, node);
    gru_input |= source && (*source)->Is("TensorListGetItem");
    gru_state |= source && loop.VariableOf(*source);
    // With a mask, what is written comes from a SelectV2.
    writes_outputs |= node.Is("TensorListSetItem") && !OriginOf(node.input(2))->Is("SelectV2");
  }
  return writes_outputs && (lstm || (gru_input && gru_state));
}

}  // namespace graph_transforms
