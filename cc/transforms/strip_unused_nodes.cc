#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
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
  Dims dims;
  for (std::string_view size : absl::StrSplit(*text, ',')) {
    if (!absl::SimpleAtoi(size, &dims.emplace_back()) || dims.back() < -1) {
      throw Invalid("the shape '", *text, "' for input '", input, "' is not a list of sizes, such as \"-1,224,224,3\"");
    }
  }
  return dims;
}

void StripUnusedNodes(TransformFuncContext& context, Rewriter& rw) {
  Graph& graph = rw.graph();
  RequireListedNodes(graph);
  for (const std::string& name : context.Strings("name")) graph.Get(TensorName::Parse(name).node, "name");
  const std::vector<std::string>& ours = graph.interface().cut_on_loading;
  NodeMap<bool> done;
  for (const std::string& name : graph.interface().ListedNames(Interface::kInputs)) {
    Node& input = *graph.GetTensor(graph.interface().CurrentName(name), "input");
    const bool own_placeholder = input.Is("Placeholder") && std::count(ours.begin(), ours.end(), name) == 0;
    if (!input.roles().must_be_fed || own_placeholder || std::exchange(done[input], true)) continue;
    if (input.Is("Placeholder") && !context.Has("type") && !context.Has("shape") && !context.Has("name")) continue;
    if (!IsFedWhole(input)) {
      context.report().warnings.push_back(absl::StrCat(
          "the graph is not cut at '", input.name(),
          "', because it reads other outputs of that node; list each as an input, as in ", input.name(), ":1"));
      continue;
    }
    CutAt(rw, input, TypeForPlaceholder(context, input.name()), {ShapeForPlaceholder(context, input.name())});
  }
  RemoveUnneededNodes(graph);
}

REGISTER_GRAPH_TRANSFORM("strip_unused_nodes", StripUnusedNodes)
    .Help("Keeps the inputs and what the outputs need. A listed input that is not a Placeholder becomes one.")
    .Takes(Parameter::String("type", "The type of new placeholders, such as `float`. By default they keep theirs."))
    .Takes(Parameter::String("shape", "The shape of new placeholders, such as `\"-1,224,224,3\"`. Unknown by default."))
    .Takes(Parameter::String("name", "An input that has its own type or shape.").Repeated())
    .Takes(Parameter::String("type_for_name", "The type for each `name`, in order.").Repeated())
    .Takes(Parameter::String("shape_for_name", "The shape for each `name`, in order.").Repeated());

}  // namespace
}  // namespace graph_transforms
