#include "cc/verify/safety.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "cc/freeze/state.h"
#include "cc/graph/function_attrs.h"
#include "cc/passes/inlining.h"
#include "cc/runtime/session.h"

namespace graph_transforms {
namespace {

// The input that names the file which the node reads.
std::optional<int> PathSlotOf(const Node& node) {
  if (node.IsAnyOf({"RestoreV2", "ReadFile"})) return 0;
  if (node.IsAnyOf({"InitializeTableFromTextFile", "InitializeTableFromTextFileV2"})) return 1;
  return std::nullopt;
}

bool IsInFamily(const Node& node, std::initializer_list<std::string_view> prefixes) {
  const auto starts_it = [&](std::string_view prefix) { return absl::StartsWith(node.op(), prefix); };
  return std::any_of(prefixes.begin(), prefixes.end(), starts_it);
}

bool UpdatesVariableOrTable(const Node& node) {
  return IsInFamily(node, {"Assign", "Scatter", "ResourceScatter", "ResourceStridedSlice", "Apply", "ResourceApply",
                           "LookupTableInsert", "LookupTableRemove", "LookupTableImport", "RngReadAndSkip", "CountUpTo",
                           "ResourceCountUpTo", "StatefulUniform", "StatefulStandardNormal"});
}

// A dataset that is made of tensors and functions. The others may read files or reach a service.
bool IsDatasetInMemory(const Node& node) {
  return node.IsAnyOf({"TensorDataset", "TensorSliceDataset", "RangeDataset", "BatchDataset", "BatchDatasetV2",
                       "MapDataset", "ParallelMapDatasetV2", "FilterDataset", "ZipDataset", "TakeDataset",
                       "SkipDataset", "PrefetchDataset", "ReduceDataset"});
}

// For an op that has effects.
bool StaysInMemory(const Node& node) {
  if (!node.op_info().is_standard()) return false;
  if (node.Is("PrintV2")) return !absl::StrContains(node.attr("output_stream").s(), "://");
  if (absl::StrContains(node.op(), "Dataset")) return IsDatasetInMemory(node);
  return UpdatesVariableOrTable(node) || IsRandom(node.op_info()) ||
         IsInFamily(node, {"TensorArray", "Stack", "LookupTable", "MutableHashTable", "MutableDense", "Ref",
                           "AnonymousHashTable", "Inplace"}) ||
         node.IsAnyOf({"Assert", "CheckNumerics", "CheckNumericsV2", "Print", "InitializeTable", "InitializeTableV2",
                       "IsVariableInitialized", "DisableCopyOnRead", "Empty", "DeepCopy", "TemporaryVariable",
                       "DestroyTemporaryVariable", "XlaCallModule"});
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

// For a graph whose calls are inlined. TensorFlow's optimisers, if they are on, choose among the functions that
// implement the same thing, so any of those may run in place of the one that was inlined.
std::vector<const Function*> FunctionsThatMayRun(const Graph& graph) {
  const Library& library = graph.library();
  std::vector<const Function*> functions = library.NeededBy(graph);
  for (const auto& function : library.functions()) {
    if (FunctionAttr(*function, "api_implements").s().empty()) continue;
    functions.push_back(function.get());
    for (const Function* callee : library.NeededBy(*function->body().graph)) functions.push_back(callee);
  }
  return functions;
}

// Calls `visit` on each node that the outputs need, inside functions too.
void ForEachNodeOfOutputs(const Graph& graph, absl::FunctionRef<void(const Node&)> visit) {
  NodeMap<bool> needed = Ancestors(graph.interface().Nodes(Interface::kOutputs));
  std::vector<const Node*> pending;
  for (const Node& node : graph) {
    if (needed[node]) pending.push_back(&node);
  }
  absl::flat_hash_set<const Function*> seen;
  while (!pending.empty()) {
    const Node& node = *pending.back();
    pending.pop_back();
    visit(node);
    graph.library().ForEachReferenced(node, [&](const Function& function) {
      if (!seen.insert(&function).second) return;
      for (const Node& inner : *function.body().graph) pending.push_back(&inner);
    });
  }
}

}  // namespace

bool HoldsUrl(const Tensor& paths) {
  const auto is_url = [](const std::string& text) { return absl::StrContains(text, "://") && text[0] != '/'; };
  return std::any_of(paths.strings().begin(), paths.strings().end(), is_url);
}

Behavior ExamineForRunning(const Graph& original) {
  Graph graph = original;
  Rewriter rw(graph);
  InlineAllCalls(rw);
  std::vector<const Graph*> parts = {&graph};
  FunctionSizes sizes(graph.library());
  for (const Function* function : FunctionsThatMayRun(graph)) {
    if (sizes.Of(*function) > kMostInlinedNodes) {
      throw Failure("function '", function->name(), "' calls itself, or expands to too many nodes");
    }
    parts.push_back(function->body().graph.get());
  }

  // With no library, each node is judged apart from the functions that it calls, which are among the parts.
  const Library no_functions;
  Effects effects(no_functions);
  PathChecker paths(graph);
  Behavior behavior;
  for (const Graph* part : parts) {
    for (const Node& node : *part) {
      const auto because = [&](std::string_view why) {
        return Failure("node '", node.name(), "' (", node.op(), ") ", why);
      };
      if (const std::optional<int> slot = PathSlotOf(node)) {
        if (part != &graph || !paths.IsLocal(node.input(*slot))) throw because("reads a file that may not be local");
        behavior.reads_files = true;
        behavior.may_quote_files |= !node.Is("RestoreV2") || !OriginOf(node.input(0), Behind::kControlFlow)->fed();
      } else if (part != &graph && IsVariable(node)) {
        throw because("opens a variable inside a function");
      } else if (!node.op_info().def() && !graph.library().Find(node.op())) {
        throw because("has an unknown op; load it with --load_library");
      } else if (node.op_info().def() && effects.Of(node) != Effect::kNone && effects.Of(node) != Effect::kRead &&
                 !StaysInMemory(node)) {
        throw because("could write files or call out, so the model is not run");
      }
      behavior.draws_random_numbers |= IsRandom(node.op_info());
    }
  }
  ForEachNodeOfOutputs(graph, [&](const Node& node) {
    behavior.keeps_state |= UpdatesVariableOrTable(node) && effects.Of(node) == Effect::kWrite;
    behavior.may_quote_files |= PathSlotOf(node).has_value();
  });
  return behavior;
}

}  // namespace graph_transforms
