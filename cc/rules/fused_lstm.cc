// An LSTM's whole loop as TensorFlow's BlockLSTMV2, whose gates are in Keras's order: input, forget, cell, output.
#include <algorithm>

#include "cc/rules/recurrent_cells.h"
#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

constexpr int kCellStatesPort = 1, kOutputsPort = 6;

struct Lstm {
  LstmGates gates;
  int h, c;  // Variables.
};

// c = sigmoid(forget) * c + sigmoid(input) * tanh(cell);  h = sigmoid(output) * tanh(c)
std::optional<Lstm> MatchLstm(const Loop& loop, Node& split) {
  const std::optional<LstmGates> gates = MatchLstmGates(split);
  const std::optional<int> h = gates ? loop.VariableOf(gates->h) : std::nullopt;
  if (!h) return std::nullopt;
  const Output input(split, 0), forget(split, 1), cell(split, 2), output(split, 3);
  const auto sigmoid = [](const Output& gate) { return m::Op("Sigmoid", m::Same(&gate)); };
  Node* new_c;
  Output old_c;
  const auto update = m::Op(IsAdd, m::Op("Mul", sigmoid(forget), m::Any(&old_c)),
                            m::Op("Mul", sigmoid(input), m::Op("Tanh", m::Same(&cell))));
  if (!MatchOperand(loop.Next(*h), m::Op("Mul", sigmoid(output), m::Op("Tanh", m::As(&new_c, update)))))
    return std::nullopt;
  const std::optional<int> c = loop.VariableOf(old_c);
  if (!c || loop.Next(*c) != Output(*new_c)) return std::nullopt;
  return Lstm{*gates, *h, *c};
}

// The loop's ops would broadcast, which the kernel does not.
bool ShapesFit(Rewriter& rw, const Loop& loop, const Lstm& lstm, const Dims& x) {
  const PartialShape state = rw.shapes().Symbolic(loop.Start(lstm.h));
  if (x.size() != 3 || !state || state->size() != 2 || state != rw.shapes().Symbolic(loop.Start(lstm.c))) return false;
  const int64_t depth = x[2], units = (*state)[1];
  return (*state)[0] == x[1] && depth > 0 && units > 0 &&
         loop.ShapeOfFixed(rw, lstm.gates.kernel) == Dims{depth, 4 * units} &&
         loop.ShapeOfFixed(rw, lstm.gates.recurrent_kernel) == Dims{units, 4 * units} &&
         (!lstm.gates.bias || loop.ShapeOfFixed(rw, *lstm.gates.bias) == Dims{4 * units});
}

// The nodes that stack the output of every step. Nothing if the loop gives anything else but those and its states.
std::optional<std::vector<Node*>> StacksOfOutputs(Rewriter& rw, const Loop& loop, const Lstm& lstm, int64_t steps) {
  if (loop.node().listed() || rw.effects().Of(loop.node()) != Effect::kNone) return std::nullopt;
  std::vector<Node*> stacks;
  for (int port : loop.node().ReadPorts()) {
    if (port == lstm.h || port == lstm.c) continue;
    const std::optional<FilledList> list = ListFilledBy(loop, port);
    if (!list || OriginOf(list->item) != loop.Next(lstm.h) || !loop.IsStepNumber(list->index)) return std::nullopt;
    if (!IsSize(rw, list->start->input(1), steps)) return std::nullopt;
    stacks.insert(stacks.end(), list->stacks.begin(), list->stacks.end());
  }
  return stacks;
}

// A sequence that may be empty gets the initial state as its first row.
Output FinalState(Builder& build, Output states, Output initial, bool may_be_empty) {
  if (may_be_empty)
    states = build.Op("ConcatV2", {build.Op("ExpandDims", {initial, build.Int(0)}), states, build.Int(0)});
  return build.Op("StridedSlice", {states, build.Ints({-1}), build.Ints({0}), build.Ints({1})})
      .SetInt("shrink_axis_mask", 1);
}

void Fuse(Rewriter& rw, const Loop& loop, const Lstm& lstm, Output x, const std::vector<Node*>& stacks) {
  Node& node = loop.node();
  Builder build(rw, node);
  const Output h = loop.site().argument(lstm.h), c = loop.site().argument(lstm.c);
  const int64_t units = rw.shapes().Of(h)->back();
  const auto zeros = [&](int64_t size) -> Output {
    return build.Const(Tensor::OfFloats(tensorflow::DT_FLOAT, {size}, std::vector<double>(size)));
  };
  const Output limit = *loop.Limit();
  const std::optional<int64_t> known_steps = ConstantScalar(limit);
  const Output steps = known_steps ? build.Const(Tensor::OfInts(tensorflow::DT_INT64, {}, {*known_steps}))
                                   : build.Op("Cast", {limit}).SetType("DstT", tensorflow::DT_INT64);
  const Output weights = build.Op(
      "ConcatV2", {loop.Outside(rw, lstm.gates.kernel), loop.Outside(rw, lstm.gates.recurrent_kernel), build.Int(0)});
  const Output bias = lstm.gates.bias ? loop.Outside(rw, *lstm.gates.bias) : zeros(4 * units), peephole = zeros(units);
  Node& fused = build.Op("BlockLSTMV2", {steps, x, c, h, weights, peephole, peephole, peephole, bias});
  rw.InheritControls(fused, node);
  node.MoveControlReaders(fused);

  std::map<int, Output> finals;
  for (int port : node.ReadPorts()) {
    if (port == lstm.h) finals[port] = FinalState(build, {fused, kOutputsPort}, h, !loop.CertainlyRuns());
    if (port == lstm.c) finals[port] = FinalState(build, {fused, kCellStatesPort}, c, !loop.CertainlyRuns());
  }
  node.MoveReaders([&](int port) { return finals.count(port) ? finals[port] : Output(node, port); });
  for (Node* stack : stacks) rw.Replace(*stack, {fused, kOutputsPort});
}

bool TryToFuse(Rewriter& rw, const Loop& loop, Node& split) {
  const std::optional<Lstm> lstm = MatchLstm(loop, split);
  const std::optional<Output> x = lstm ? SequenceOf(rw, loop, lstm->gates.x) : std::nullopt;
  if (!x || OutputType(*x) != tensorflow::DT_FLOAT) return false;
  const Dims shape = *rw.shapes().Symbolic(*x);
  if (!ShapesFit(rw, loop, *lstm, shape)) return false;
  if (IsTooLargeToHold({shape[0], shape[1], loop.ShapeOfFixed(rw, lstm->gates.kernel)->back()})) return false;
  const std::optional<std::vector<Node*>> stacks = StacksOfOutputs(rw, loop, *lstm, shape[0]);
  if (stacks) Fuse(rw, loop, *lstm, *x, *stacks);
  return stacks.has_value();
}

void FuseLstm(Node& node, Rewriter& rw) {
  const std::optional<Loop> loop = Loop::Of(node);
  if (!loop || node.ReadPorts().empty() || !MayWrite(rw.graph(), Since::kBlockLstmV2)) return;
  for (Node& inner : *loop->body().graph) {
    const auto is_gate = [](const Use& use) { return use.reader->Is("Sigmoid"); };
    if (!inner.Is("Split") || std::count_if(inner.uses().begin(), inner.uses().end(), is_gate) != 3) continue;
    if (TryToFuse(rw, *loop, inner)) return;
    return rw.Decline(node,
                      "this LSTM is not fused. That takes float32, the usual activations, no mask, one step for each "
                      "row of the input, states that are certain to have the input's batch size, and no huge sequence");
  }
}

}  // namespace

Rule FuseLstmRule() {
  return {"fuse_lstm",
          {"While", "StatelessWhile"},
          "Replaces the loop of an LSTM without a mask by BlockLSTMV2.",
          FuseLstm,
          Rule::kLate,
          Rule::kTensorFlow};
}

}  // namespace graph_transforms
