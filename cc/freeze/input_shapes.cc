#include "cc/freeze/input_shapes.h"

#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cc/passes/prune.h"
#include "cc/passes/shape_errors.h"
#include "cc/rewrite/shapes.h"

namespace graph_transforms {
namespace {

// The placeholder that feeds an input. A computed input is cut first.
Node& PlaceholderOf(Graph& graph, const std::string& name) {
  const std::string legal = ToLegalNodeName(name);
  const bool is_key = !graph.Find(TensorName::Parse(name).node) && graph.Find(legal);
  const Output input = graph.GetTensor(is_key ? legal : name, "input");
  if (!IsAnyPlaceholder(*input) && input->roles().must_be_fed) {
    Rewriter rw(graph);
    CutAtComputedInputs(rw);
  }
  Node& placeholder = input->Is("IdentityN") && input->fed() ? *input->input(input.port) : *input;
  if (IsAnyPlaceholder(placeholder)) return placeholder;
  throw Invalid("'", name, "' is a ", input->op(), ", not an input; to cut the graph there, list it in --inputs too");
}

// The inputs that signatures have under a key, by that key.
std::multimap<std::string, Node*> InputsByKey(Model& model) {
  std::multimap<std::string, Node*> inputs;
  for (auto& [signature_key, signature] : model.signatures) {
    ForEachTensor(*signature.mutable_inputs(), [&](const std::string& key, std::string& name, auto) {
      Node* node = model.graph->Find(TensorName::Parse(name).node);
      if (node && IsAnyPlaceholder(*node)) inputs.emplace(key, node);
    });
  }
  return inputs;
}

}  // namespace

std::optional<Dims> ParseShape(std::string_view text) {
  Dims dims;
  for (std::string_view size : absl::StrSplit(text, ',')) {
    if (!absl::SimpleAtoi(size, &dims.emplace_back()) || dims.back() < -1) return std::nullopt;
  }
  return dims;
}

bool PinShape(Node& placeholder, const Dims& shape) {
  const PartialShape declared = DeclaredShape(placeholder), pinned = MergeShapes(declared, shape);
  if (!pinned) {
    throw Invalid("the shape ", ShapeString(shape), " contradicts the model, whose input '", placeholder.name(),
                  "' is ", ShapeString(declared));
  }
  if (pinned == declared) return false;
  placeholder.SetShape("shape", pinned).RemoveAttr(kOutputShapesAttr);
  return true;
}

void RefuseShapesThatDoNotFit(const Graph& graph, const std::vector<Node*>& placeholders) {
  if (placeholders.empty()) return;
  const auto errors = ShapeErrors(graph);
  if (errors.empty()) return;
  // A node that fails whatever the shapes are, as one with an unknown op does, is not their fault.
  Graph unpinned = graph;
  std::vector<std::string> shapes;
  for (const Node* input : placeholders) {
    shapes.push_back(absl::StrCat(ShapeString(DeclaredShape(*input)), " of '", input->name(), "'"));
    unpinned.FindById(input->id())->SetShape("shape", std::nullopt);
  }
  std::set<std::string> excused;
  for (const ShapeError& error : ShapeErrors(unpinned)) excused.insert(error.node);
  for (const auto& [node, error] : errors) {
    if (excused.count(node)) continue;
    throw Invalid("the shape ", absl::StrJoin(shapes, " with "), " contradicts the model at node '", node,
                  "': ", error);
  }
}

void PinInputShapes(Model& model, const std::vector<std::string>& requests) {
  if (requests.empty()) return;
  const std::multimap<std::string, Node*> by_key = InputsByKey(model);
  std::vector<Node*> pinned;
  for (const std::string& request : requests) {
    const size_t colon = request.rfind(':');
    const std::string name = request.substr(0, colon),
                      sizes = colon == std::string::npos ? "?" : request.substr(colon + 1);
    const std::optional<Dims> shape = sizes.empty() ? Dims() : ParseShape(sizes);
    if (!shape)
      throw Invalid("input_shape takes a name and sizes, such as image:-1,224,224,3, and not '", request, "'");
    Node& placeholder = PlaceholderOf(*model.graph, name);
    if (PinShape(placeholder, *shape)) pinned.push_back(&placeholder);
    // Other signatures may have inputs of their own under the key.
    for (auto [entry, end] = by_key.equal_range(name); entry != end; ++entry) {
      Node& other = *entry->second;
      if (MergeShapes(DeclaredShape(other), *shape) && PinShape(other, *shape)) pinned.push_back(&other);
    }
  }
  RefuseShapesThatDoNotFit(*model.graph, pinned);
}

}  // namespace graph_transforms
