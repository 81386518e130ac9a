#include <algorithm>

#include "cc/freeze/input_shapes.h"
#include "cc/passes/prune.h"
#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

// The value of `key` for an input: its entry in the parallel list `<key>_for_name`, or else the general one.
std::optional<std::string> ValueFor(const TransformFuncContext& context, const std::string& key,
                                    std::string_view input) {
  const std::vector<std::string> names = context.Strings("name"), values = context.Strings(key + "_for_name");
  if (!values.empty() && values.size() != names.size()) {
    throw Invalid("'", key, "_for_name' is given ", values.size(), " times and 'name' ", names.size(),
                  "; give one for each name");
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (TensorName::Parse(names[i]).node == input) return values[i];
  }
  return context.Has(key) ? std::optional(context.String(key)) : std::nullopt;
}

std::optional<DataType> TypeForPlaceholder(const TransformFuncContext& context, std::string_view input) {
  const std::optional<std::string> name = ValueFor(context, "type", input);
  if (!name) return std::nullopt;
  const std::optional<DataType> dtype = TypeNamed(*name);
  if (!dtype)
    throw Invalid("the type '", *name, "' for input '", input, "' is not one of TensorFlow's, such as float or int32");
  return dtype;
}

PartialShape ShapeForPlaceholder(const TransformFuncContext& context, std::string_view input) {
  const std::optional<std::string> text = ValueFor(context, "shape", input);
  if (!text) return std::nullopt;
  if (const std::optional<Dims> dims = ParseShape(*text)) return dims;
  throw Invalid("the shape '", *text, "' for input '", input, "' is not a list of sizes, such as \"-1,224,224,3\"");
}

// The inputs, by what is to be done with them.
struct Inputs {
  std::vector<Node*> to_cut, placeholders;
};

Inputs SortInputs(const TransformFuncContext& context, Graph& graph) {
  const Interface& interface = graph.interface();
  const std::vector<std::string>& ours = interface.cut_on_loading;
  const bool has_parameters = context.Has("type") || context.Has("shape") || context.Has("name");
  Inputs inputs;
  NodeMap<bool> seen;
  for (const std::string& name : interface.ListedNames(Interface::kInputs)) {
    Node& input = *graph.GetTensor(interface.CurrentName(name), "input");
    if (std::exchange(seen[input], true)) continue;
    const bool remade = has_parameters && std::count(ours.begin(), ours.end(), name) > 0;
    if (input.Is("Placeholder") && !remade) {
      inputs.placeholders.push_back(&input);
    } else if (input.roles().must_be_fed) {
      inputs.to_cut.push_back(&input);
    }
  }
  return inputs;
}

// `shape` is meant for the placeholders that it fits: an image, say, and not the dropout rate beside it. It is refused
// only if there is nothing else that it can be meant for. Returns the placeholders that changed.
std::vector<Node*> PinPlaceholders(const TransformFuncContext& context, const Inputs& inputs) {
  const std::vector<std::string> names = context.Strings("name");
  const auto has_own_shape = [&](const Node& input) {
    const auto is_it = [&](const std::string& name) { return TensorName::Parse(name).node == input.name(); };
    return context.Has("shape_for_name") && std::any_of(names.begin(), names.end(), is_it);
  };
  std::vector<Node*> sharing, chosen, pinned;
  for (Node* input : inputs.placeholders) {
    if (has_own_shape(*input) || context.Has("shape")) (has_own_shape(*input) ? chosen : sharing).push_back(input);
  }
  const auto shape_for = [&](const Node* input) { return *ShapeForPlaceholder(context, input->name()); };
  const auto fits = [&](const Node* input) { return MergeShapes(DeclaredShape(*input), shape_for(input)).has_value(); };
  const auto declares_fit = [&](const Node* input) { return DeclaredShape(*input) && fits(input); };
  // Beside other inputs, one of unknown rank may be anything.
  const bool alone = sharing.size() == 1 && inputs.to_cut.empty();
  std::copy_if(sharing.begin(), sharing.end(), std::back_inserter(chosen),
               [&](Node* input) { return alone || declares_fit(input); });
  if (!alone && !sharing.empty() && inputs.to_cut.empty() &&
      std::none_of(sharing.begin(), sharing.end(), declares_fit)) {
    throw Invalid("'shape' fits the declared shape of no input; say which it is for with 'name' and 'shape_for_name'");
  }
  for (Node* input : chosen) {
    if (PinShape(*input, shape_for(input))) pinned.push_back(input);
  }
  return pinned;
}

void StripUnusedNodes(TransformFuncContext& context, Rewriter& rw) {
  Graph& graph = rw.graph();
  RequireListedNodes(graph);
  for (const std::string& name : context.Strings("name")) graph.Get(TensorName::Parse(name).node, "name");
  const Inputs inputs = SortInputs(context, graph);
  std::vector<Node*> shaped = PinPlaceholders(context, inputs);
  for (Node* input : inputs.to_cut) {
    if (!DropUnfedOutputs(*input)) {
      context.report().warnings.push_back(absl::StrCat(
          "the graph is not cut at '", input->name(),
          "', because it reads other outputs of that node; list each as an input, as in ", input->name(), ":1"));
      continue;
    }
    const PartialShape given = ShapeForPlaceholder(context, input->name());
    std::vector<PartialShape> shapes;
    if (!given && NeedsStaticShape(*input)) shapes = rw.shapes().IfNotFed(*input);
    shapes.push_back(given);
    CutAt(rw, *input, TypeForPlaceholder(context, input->name()), shapes);
    if (given && IsPlaceholder(*input)) shaped.push_back(input);
  }
  RemoveUnneededNodes(graph);
  RefuseShapesThatDoNotFit(graph, shaped);
  const size_t functions = graph.library().functions().size();
  graph.library().KeepOnlyNeededBy(graph);
  if (graph.library().functions().size() < functions) graph.CountEdit();
}

REGISTER_GRAPH_TRANSFORM("strip_unused_nodes", StripUnusedNodes)
    .Help(
        "Keeps the inputs, and the nodes and functions that the outputs need. A listed input that is not a Placeholder "
        "becomes one.")
    .Takes(Parameter::String("type", "The type of new placeholders, such as `float`. By default they keep theirs."))
    .Takes(Parameter::String("shape",
                             "The shape of new placeholders, and of existing ones that it fits, such as "
                             "`\"-1,224,224,3\"`. Unknown by default."))
    .Takes(Parameter::String("name", "An input that has its own type or shape.").Repeated())
    .Takes(Parameter::String("type_for_name", "The type for each `name`, in order.").Repeated())
    .Takes(Parameter::String("shape_for_name", "The shape for each `name`, in order.").Repeated());

}  // namespace
}  // namespace graph_transforms
