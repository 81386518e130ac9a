#include "cc/passes/site_shapes.h"

#include <algorithm>

#include "cc/rewrite/matcher.h"

namespace graph_transforms {
namespace {

bool AreCompatible(const PartialShape& a, const PartialShape& b) { return !b || MergeShapes(a, *b); }

// What holds for a tensor that has both shapes. If they cannot both be true, the first counts.
PartialShape Both(const PartialShape& a, const PartialShape& b) {
  return b && AreCompatible(a, b) ? MergeShapes(a, *b) : a;
}

// What is stated about a resource is the shape of what it holds, which is not followed.
bool IsResource(const Node& end) { return end.attr("T").type() == tensorflow::DT_RESOURCE; }

// The list ops take the shape of an item as an operand, and that is all that shape inference and converters go by.
int ItemShapeSlot(const Node& node) { return node.Is("TensorListReserve") ? 0 : node.Is("TensorListStack") ? 1 : 2; }

PartialShape StatedItemShape(const Node& node) {
  const std::optional<Tensor> value = ConstantOf(node.input(ItemShapeSlot(node)));
  if (!value || value->rank() != 1) return std::nullopt;
  const std::vector<int64_t> sizes = value->Ints();
  return Dims(sizes.begin(), sizes.end());
}

bool CanStateItemShape(const Node& node, const PartialShape& shape) {
  return !node.fed() && ConstantOf(node.input(ItemShapeSlot(node))) && AreCompatible(StatedItemShape(node), shape);
}

void StateItemShape(Rewriter& rw, Node& node, const PartialShape& shape) {
  const PartialShape stated = StatedItemShape(node), both = Both(stated, shape);
  if (both == stated || !CanStateItemShape(node, shape)) return;
  const DataType dtype = ConstantOf(node.input(ItemShapeSlot(node)))->dtype();
  rw.SetConstantInput(node, ItemShapeSlot(node), Tensor::OfInts(dtype, {static_cast<int64_t>(both->size())}, *both));
}

void StateShapesOfItemsRead(Rewriter& rw, SiteEditor& editor) {
  for (FunctionBody& body : editor.bodies()) {
    Rewriter inner(*body.graph);
    for (Node* node : body.graph->Nodes()) {
      if (node->removed() || !node->Is("TensorListGetItem")) continue;
      const auto list = std::find(body.arguments.begin(), body.arguments.end(), OriginOf(node->input(0)).node);
      const int index = list - body.arguments.begin();
      if (list == body.arguments.end() || !editor.IsInvariant(index)) continue;
      StateItemShape(inner, *node, ItemShape(rw, editor.argument(index)));
    }
  }
}

// For a list that is made for the loop, gets an item in each step, and is then only stacked.
void StateShapeOfItemsWritten(Rewriter& rw, SiteEditor& editor, int variable, Shapes& inner) {
  Node& loop = editor.site().node();
  const FunctionBody& body = editor.bodies()[CallSite::kBody];
  const Output list = *body.arguments[variable];
  Node& start = *editor.argument(variable);
  Output item;
  const auto sets_item = m::Op("TensorListSetItem", m::Once(m::Same(&list)), m::Any(), m::Any(&item));
  if (!MatchOperand(body.results[variable]->input(0), m::Once(sets_item))) return;
  if (!start.Is("TensorListReserve") || !IsPrivateTo(start, loop) || loop.listed()) return;

  const PartialShape shape = inner.Of(item);
  std::vector<Node*> nodes = {&start};
  for (const Use& use : loop.uses()) {
    if (use.port != variable) continue;
    if (!use.reader->Is("TensorListStack")) return;
    nodes.push_back(use.reader);
  }
  if (!std::all_of(nodes.begin(), nodes.end(), [&](Node* node) { return CanStateItemShape(*node, shape); })) return;
  for (Node* node : nodes) StateItemShape(rw, *node, shape);
}

}  // namespace

PartialShape ItemShape(Rewriter& rw, Output list) {
  Output items;
  if (!MatchOperand(list, m::Op("TensorListFromTensor", m::Any(&items)))) return std::nullopt;
  const PartialShape shape = rw.shapes().Of(items);
  if (!shape || shape->empty()) return std::nullopt;
  return Dims(shape->begin() + 1, shape->end());
}

void PassShapesIn(Rewriter& rw, SiteEditor& editor) {
  StateShapesOfItemsRead(rw, editor);
  FunctionBody& body = editor.bodies().back();
  std::vector<PartialShape> assumed(editor.argument_count());
  for (int index = 0; index < editor.argument_count(); ++index) {
    if (!IsResource(*body.arguments[index])) assumed[index] = rw.shapes().Of(editor.argument(index));
    editor.SetArgumentShape(index, assumed[index]);
  }

  // A loop's variables are assumed to keep the shapes that they start with, less whatever a step then changes.
  Shapes inner(*body.graph);
  for (bool holds = !editor.site().is_loop(); !std::exchange(holds, true);) {
    std::vector<PartialShape> next;
    for (const Node* result : body.results) next.push_back(inner.Of(result->input(0)));
    for (int index = 0; index < editor.argument_count(); ++index) {
      const PartialShape either = CommonShape(assumed[index], next[index]);
      if (either == assumed[index]) continue;
      editor.SetArgumentShape(index, assumed[index] = either);
      holds = false;
    }
  }
}

void PassShapesOut(Rewriter& rw, SiteEditor& editor) {
  std::vector<FunctionBody>& bodies = editor.bodies();
  const int ports = bodies.back().results.size();
  std::vector<PartialShape> shapes(ports);
  if (editor.site().is_loop()) {
    Shapes inner(*bodies.back().graph);
    for (int port = 0; port < ports; ++port) shapes[port] = inner.Of(*bodies.back().arguments[port]);
    for (int port = 0; port < ports; ++port) StateShapeOfItemsWritten(rw, editor, port, inner);
  } else {
    for (const FunctionBody& body : bodies) {
      Shapes inner(*body.graph);
      for (int port = 0; port < ports; ++port) {
        const PartialShape shape = inner.Of(body.results[port]->input(0));
        shapes[port] = &body == &bodies.front() ? shape : CommonShape(shapes[port], shape);
      }
    }
  }
  for (int port = 0; port < ports; ++port) {
    if (IsResource(*bodies.back().results[port])) continue;
    editor.SetResultShape(port, Both(shapes[port], editor.result_shape(port)));
    if (editor.site().is_loop()) editor.SetArgumentShape(port, editor.result_shape(port));
  }
}

}  // namespace graph_transforms
