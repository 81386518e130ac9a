// Recurrent layers: loops that read one row of a sequence in each step, and update a state.
#include <algorithm>

#include "cc/rewrite/site_editor.h"
#include "cc/rules/recurrent_cells.h"
#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

// Whether the node is of the plain kinds that cells are made of, which every device has kernels for.
bool IsPartOfCell(const Node& node) {
  return node.device().empty() && (IsUnary(node) || IsBinary(node) || IsReshaping(node) ||
                                   node.IsAnyOf({"_Arg", "_Retval", "Const", "Identity", "MatMul", "BiasAdd", "Split",
                                                 "SplitV", "StridedSlice", "ConcatV2", "Cast", "Tile", "Select",
                                                 "SelectV2", "ZerosLike", "TensorListGetItem", "TensorListSetItem"}));
}

// TensorFlow turns a While into Switch and Merge nodes as it loads it, so that steps can overlap and span devices. A
// cell's steps cannot overlap, so that only costs time, and tf2onnx cannot convert tensor lists in that form.
void KeepLoopWhole(Node& node, Rewriter&) {
  constexpr std::string_view kLowerAttr = "_lower_using_switch_merge";
  const std::optional<Loop> loop = node.attr(kLowerAttr).b() ? Loop::Of(node) : std::nullopt;
  if (!loop || !loop->Limit()) return;
  bool multiplies_state = false;
  for (Node& inner : *loop->body().graph) {
    if (!IsPartOfCell(inner)) return;
    multiplies_state |= inner.Is("MatMul") && loop->VariableOf(inner.input(0)) && !loop->Fixed(inner.input(0));
  }
  if (multiplies_state) node.SetBool(kLowerAttr, false);
}

// With a mask, Keras runs the cell once before the loop, only to learn the shape of its output. The initial state has
// it.
void ReuseZeros(Node& node, Rewriter& rw) {
  constexpr size_t kMostSearched = 32;
  if (OutputType(node) == tensorflow::DT_VARIANT) return;  // A list's shape does not tell its length.
  const PartialShape shape = rw.shapes().Symbolic(node);
  std::vector<Output> alike = {node.input(0)};
  for (size_t i = 0; shape && i < alike.size() && i < kMostSearched; ++i) {
    const Output tensor = alike[i];
    if (IsZeros(tensor) && OutputType(tensor) == OutputType(node)) return rw.Replace(node, tensor);
    if (tensor->fed() || IsControlFlow(*tensor) || rw.effects().Of(*tensor) != Effect::kNone) continue;
    for (const Output& input : tensor->inputs()) {
      if (rw.shapes().Symbolic(input) == shape) alike.push_back(input);
    }
  }
}

// The variable that an inner tensor is the next value of.
std::optional<int> VariableUpdatedTo(const Loop& loop, Output inner) {
  for (int variable = 0; variable < loop.variable_count(); ++variable) {
    if (loop.Next(variable) == OriginOf(inner)) return variable;
  }
  return std::nullopt;
}

// Whether a StridedSlice is x[-1].
bool TakesLastRow(const Node& node) {
  const auto is_unset = [&](std::string_view mask) { return node.attr(mask).i() == 0; };
  return node.Is("StridedSlice") && !node.fed() && ConstantInts(node.input(1)) == std::vector<int64_t>{-1} &&
         ConstantInts(node.input(3)) == std::vector<int64_t>{1} && node.attr("shrink_axis_mask").i() == 1 &&
         is_unset("begin_mask") && is_unset("ellipsis_mask") && is_unset("new_axis_mask");
}

// Whether the last item of the list is that of the last step. With no step, a list of one item holds zeros.
bool EndsWithState(Rewriter& rw, const Loop& loop, const FilledList& list, int state) {
  const std::optional<int64_t> length = ConstantScalar(list.start->input(1));
  if (loop.IsStepNumber(list.index)) return loop.CertainlyRuns() && length == ConstantScalar(*loop.Limit());
  if (length != 1 || ConstantScalar(list.index) != 0) return false;
  const std::vector<int64_t> sizes = ConstantInts(list.start->input(0));
  return loop.CertainlyRuns() ||
         (IsZeros(loop.Start(state)) && rw.shapes().Of(loop.Start(state)) == Dims(sizes.begin(), sizes.end()));
}

// Stack(the list of each step's state)[-1]  =>  the final state
void ReadFinalState(const Loop& loop, Rewriter& rw) {
  for (int variable = 0; variable < loop.variable_count(); ++variable) {
    const std::optional<FilledList> list = ListFilledBy(loop, variable);
    const std::optional<int> state = list ? VariableUpdatedTo(loop, list->item) : std::nullopt;
    if (!state || !EndsWithState(rw, loop, *list, *state)) continue;
    const Output final_state(loop.node(), *state);
    for (Node* stack : list->stacks) {
      for (const Use& use : stack->uses()) {
        if (use.slot == 0 && !use.is_control() && TakesLastRow(*use.reader))
          return rw.Replace(*use.reader, final_state);
      }
      if (loop.IsStepNumber(list->index)) continue;
      Builder build(rw, *stack);
      return rw.Replace(*stack, build.Op("ExpandDims", {final_state, build.Int(0)}));
    }
  }
}

// row @ weights, with the bias that is added to it. The nodes are inner.
struct Projection {
  Node* product;
  Node* bias_add;  // Or null.
  Output bias;
  Output sequence;
  int64_t steps, batch, depth, width;
};

Node* SoleReader(const Node& node) {
  return node.uses().size() == 1 && node.SoleDataUse() ? node.SoleDataUse()->reader : nullptr;
}

// The bias may also be added to the sum of the product and something else.
void FindBias(Rewriter& rw, const Loop& loop, Projection& projection) {
  Node* term = projection.product;
  for (int sums = 0; sums < 2; ++sums) {
    Node* sum = SoleReader(*term);
    if (!sum || !(IsAdd(*sum) || (sum->Is("BiasAdd") && sum->attr("data_format").s() == "NHWC"))) return;
    const Output other = sum->input(sum->input(0).node == term ? 1 : 0);
    if (loop.ShapeOfFixed(rw, other) == Dims{projection.width}) {
      projection.bias_add = sum;
      projection.bias = other;
      return;
    }
    term = sum;
  }
}

std::optional<Projection> MatchProjection(Rewriter& rw, const Loop& loop, Node& product) {
  if (!product.Is("MatMul") || product.attr("transpose_a").b()) return std::nullopt;
  const std::optional<Output> sequence = SequenceOf(rw, loop, product.input(0));
  if (!sequence) return std::nullopt;
  const PartialShape rows = rw.shapes().Of(*sequence), weights = loop.ShapeOfFixed(rw, product.input(1));
  if (rows->size() != 3 || !weights || weights->size() != 2 || ElementCount(*weights) <= 0) return std::nullopt;
  const bool transposed = product.attr("transpose_b").b();
  Projection projection{
      &product, nullptr, {}, *sequence, (*rows)[0], (*rows)[1], (*weights)[transposed], (*weights)[!transposed]};
  if ((*rows)[2] != projection.depth || !IsFloat(product.attr("T").type())) return std::nullopt;
  FindBias(rw, loop, projection);
  return projection;
}

// All rows at once. One MatMul is much faster than a batch of small ones, but Reshape can work out only one size.
Output Project(Rewriter& rw, const Loop& loop, const Projection& projection) {
  const auto& [product, bias_add, bias, sequence, steps, batch, depth, width] = projection;
  Builder build(rw, loop.node());
  const Output weights = loop.Outside(rw, product->input(1));
  const bool flatten = steps > 0 || batch > 0;
  Output rows = flatten
                    ? build.Copy(*product, {build.Reshape(sequence, {-1, depth}), weights})
                    : build.Op("BatchMatMulV2", {sequence, weights}).SetBool("adj_y", product->attr("transpose_b").b());
  rows->RemoveAttr(kColocationAttr);
  rw.InheritControls(*rows, loop.node());
  if (bias_add) rows = build.Op("BiasAdd", {rows, loop.Outside(rw, bias)});
  return flatten ? build.Reshape(rows, {steps, batch, width}) : rows;
}

// in each step: sequence[t] @ weights + bias  =>  (sequence @ weights + bias)[t]
void HoistInputProjection(const Loop& loop, Rewriter& rw) {
  std::vector<Projection> projections;
  for (Node& inner : *loop.body().graph) {
    const std::optional<Projection> found = MatchProjection(rw, loop, inner);
    if (!found || found->steps == 0 || found->batch == 0) continue;
    if (IsTooLargeToHold({found->steps, found->batch, found->width})) {
      return rw.Decline(loop.node(), "projecting all its inputs at once would take too much memory");
    }
    // Two products may be terms of one sum, which has its bias once.
    const auto has_the_bias = [&](const Projection& other) { return other.bias_add == found->bias_add; };
    const bool bias_is_taken = std::any_of(projections.begin(), projections.end(), has_the_bias);
    projections.push_back(*found);
    if (bias_is_taken) projections.back().bias_add = nullptr;
  }
  if (projections.empty()) return;

  SiteEditor editor(rw, loop.site());
  FunctionBody& body = editor.bodies()[CallSite::kBody];
  for (const Projection& projection : projections) {
    const Tensor item_shape = Tensor::OfInts(tensorflow::DT_INT32, {2}, {projection.batch, projection.width});
    Builder build(rw, loop.node());
    Node& list = build.Op("TensorListFromTensor", {Project(rw, loop, projection), build.Const(item_shape)});
    Node& argument = *body.arguments[editor.AddArgument("projected_inputs", list, Dims())];

    Node& product = *body.graph->FindById(projection.product->id());
    Node& shape = body.graph->Add(absl::StrCat(product.name(), "/shape"), "Const", &product);
    shape.SetValue(item_shape);
    const Output step = OriginOf(product.input(0))->input(1);
    product.ResetOp("TensorListGetItem");
    product.SetInputs({argument, step, shape});
    product.SetType("element_dtype", projection.product->attr("T").type()).SetOtherFields({});
    if (!projection.bias_add) continue;
    Node& sum = *body.graph->FindById(projection.bias_add->id());
    const Output rest = sum.input(projection.bias_add->input(0) == projection.bias ? 1 : 0);
    sum.ResetOp("Identity");
    sum.SetInputs({rest});
    sum.SetType("T", projection.product->attr("T").type());
  }
  editor.Commit();
}

// The loops that tf2onnx fuses are left as they are, unless the result is for TensorFlow alone.
auto UnlessFused(Rule::Target target, void (*rewrite)(const Loop&, Rewriter&), std::string_view reason = "") {
  return [=](Node& node, Rewriter& rw) {
    const std::optional<Loop> loop = Loop::Of(node);
    if (!loop) return;
    if (target == Rule::kTensorFlow || !ConvertersFuse(*loop)) return rewrite(*loop, rw);
    if (!reason.empty()) rw.Decline(node, reason);
  };
}

}  // namespace

Rules RecurrentRules(Rule::Target target) {
  return {
      {"reuse_zeros",
       {"ZerosLike"},
       "Replaces a ZerosLike by zeros of that shape from which its input was computed.",
       ReuseZeros},
      {"read_final_state",
       {"While", "StatelessWhile"},
       "Takes a recurrent layer's last output from its state, without a list.",
       UnlessFused(target, ReadFinalState),
       Rule::kLate},
      FuseLstmRule(),
      {"hoist_input_projection",
       {"While", "StatelessWhile"},
       "Multiplies all the inputs of a recurrent layer by their weights at once, before its loop. Unless "
       "`target=tensorflow`, it leaves the LSTM and GRU layers that tf2onnx turns into one op.",
       UnlessFused(target, HoistInputProjection,
                   "this recurrent layer keeps the form that converters turn into one op. If the model is for "
                   "TensorFlow alone, optimize_for_inference(target=tensorflow) makes it faster"),
       Rule::kLate},
      {"keep_loop_whole",
       {"While", "StatelessWhile"},
       "Has TensorFlow run a recurrent layer's loop as it is, and not as Switch and Merge nodes.",
       KeepLoopWhole,
       Rule::kLast},
  };
}

}  // namespace graph_transforms
