#include "cc/verify/safety.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "cc/freeze/state.h"
#include "cc/passes/inlining.h"

namespace graph_transforms {
namespace {

// The input that names the file which the node reads.
std::optional<int> PathSlotOf(const Node& node) {
  if (node.IsAnyOf({"RestoreV2", "ReadFile"})) return 0;
  if (node.IsAnyOf({"InitializeTableFromTextFile", "InitializeTableFromTextFileV2"})) return 1;
  return std::nullopt;
}

bool StaysInMemory(const Node& node) {
  constexpr std::string_view kFamilies[] = {"Assign",       "Scatter",      "ResourceScatter", "ResourceStridedSlice",
                                            "TensorArray",  "Stack",        "LookupTable",     "MutableHashTable",
                                            "MutableDense", "Ref",          "Random",          "AnonymousHashTable",
                                            "Apply",        "ResourceApply"};
  const auto in_family = [&](std::string_view family) { return absl::StartsWith(node.op(), family); };
  if (node.Is("PrintV2")) return !absl::StrContains(node.attr("output_stream").s(), "://");
  const bool standard = node.op_info().is_standard();
  return standard && !absl::StrContains(node.op(), "Dataset") &&
         (std::any_of(std::begin(kFamilies), std::end(kFamilies), in_family) ||
          node.IsAnyOf({"Assert", "CheckNumerics", "CheckNumericsV2", "Print", "InitializeTable", "InitializeTableV2",
                        "IsVariableInitialized", "DisableCopyOnRead", "Multinomial", "Empty", "TemporaryVariable",
                        "DestroyTemporaryVariable", "RngReadAndSkip"}));
}

class PathChecker {
 public:
  explicit PathChecker(const Graph& graph) {
    for (Node& node : graph) {
      if (const std::optional<std::string> key = IsVariable(node) ? StateKeyOf(node) : std::nullopt) {
        variables_[*key].push_back(&node);
      }
    }
  }

  bool IsLocal(Output path, bool through_variable = true) {
    path = OriginOf(path, Behind::kControlFlow);
    if (path->fed() && (IsPlaceholder(*path) || !path->roles().must_be_fed)) return true;
    // An input's own value is used whenever it is not fed.
    if (path->Is("PlaceholderWithDefault")) path = OriginOf(path->input(0), Behind::kControlFlow);
    if (const std::optional<Tensor> value = path->value()) return !HoldsUrl(*value);
    // TensorFlow 2 keeps the path of an asset in a variable.
    if (!through_variable || !path->Is("ReadVariableOp") || !IsVariable(*path->input(0))) return false;
    for (const Node* handle : variables_[StateKeyOf(*path->input(0)).value_or("")]) {
      for (const Use& use : handle->uses()) {
        const bool reads = use.is_control() || use.reader->IsAnyOf({"ReadVariableOp", "VarIsInitializedOp"});
        if (!reads && !(IsAssignment(*use.reader) && IsLocal(use.reader->input(1), false))) return false;
      }
    }
    return true;
  }

 private:
  absl::flat_hash_map<std::string, std::vector<const Node*>> variables_;
};

}  // namespace

bool ReadsFile(const Node& node) { return PathSlotOf(node).has_value(); }

bool HoldsUrl(const Tensor& paths) {
  const auto is_url = [](const std::string& text) { return absl::StrContains(text, "://"); };
  return std::any_of(paths.strings().begin(), paths.strings().end(), is_url);
}

std::optional<std::string> WhyUnsafeToRun(const Graph& original) {
  Graph graph = original;
  Rewriter rw(graph);
  InlineAllCalls(rw);
  std::vector<const Graph*> parts = {&graph};
  FunctionSizes sizes(graph.library());
  for (const Function* function : graph.library().NeededBy(graph)) {
    if (sizes.Of(*function) > kMostInlinedNodes) {
      return absl::StrCat("function '", function->name(), "' calls itself, or expands to too many nodes");
    }
    parts.push_back(function->body().graph.get());
  }

  // With no library, each node is judged apart from the functions that it calls, which are among the parts.
  const Library no_functions;
  Effects effects(no_functions);
  PathChecker paths(graph);
  for (const Graph* part : parts) {
    for (const Node& node : *part) {
      const auto because = [&](std::string_view why) {
        return absl::StrCat("node '", node.name(), "' (", node.op(), ") ", why);
      };
      if (const std::optional<int> slot = PathSlotOf(node)) {
        if (part != &graph || !paths.IsLocal(node.input(*slot))) return because("reads a file that may not be local");
      } else if (part != &graph && IsVariable(node)) {
        return because("opens a variable inside a function");
      } else if (!node.op_info().def() && !graph.library().Find(node.op())) {
        return because("has an unknown op; load it with --load_library");
      } else if (node.op_info().def() && effects.Of(node) != Effect::kNone && effects.Of(node) != Effect::kRead &&
                 !StaysInMemory(node)) {
        return because("could write files or call out, so the model is not run");
      }
    }
  }
  return std::nullopt;
}

}  // namespace graph_transforms
