// Rewriter::Replace, which is what lets a rule think of values alone.
#include <algorithm>

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {
namespace {

// Whether `node` reads `ancestor`, directly or not. It gives up, with false, on a long search.
bool DependsOn(Node& node, const Node& ancestor) {
  constexpr size_t kMostSearched = 256;
  std::vector<const Node*> found = {&node};
  for (size_t i = 0; i < found.size() && i < kMostSearched; ++i) {
    if (found[i] == &ancestor) return true;
    if (IsMerge(*found[i]) || found[i]->fed()) continue;
    for (const Output& edge : found[i]->inputs()) found.push_back(edge.node);
  }
  return false;
}

}  // namespace

// Returns the tensors that the removed nodes read, and that stay.
std::vector<Output> Rewriter::RemoveUnusedBehind(std::vector<Output> pending, Node& heir) {
  std::vector<Output> staying;
  while (!pending.empty()) {
    const Output tensor = pending.back();
    pending.pop_back();
    Node& node = *tensor;
    if (node.removed()) continue;
    if (!node.uses().empty() || node.listed() || IsControlFlow(node) || IsAnyPlaceholder(node) ||
        effects().Of(node) != Effect::kNone) {
      staying.push_back(tensor);
      continue;
    }
    InheritControls(heir, node);
    pending.insert(pending.end(), node.inputs().begin(), node.inputs().end());
    graph_.Remove(node);
  }
  staying.erase(std::remove_if(staying.begin(), staying.end(), [](Output tensor) { return tensor->removed(); }),
                staying.end());
  return staying;
}

void Rewriter::Replace(Node& old, Output replacement) {
  const bool is_new = replacement->uses().empty() && !replacement->listed() && OutputCount(*replacement) == 1;
  const std::vector<Output> inputs = old.CopyInputs();
  const DataType dtype = OutputType(old).value_or(OutputType(replacement).value_or(tensorflow::DT_FLOAT));
  Become(old, "Identity", {replacement}).SetType("T", dtype);

  Conditions::Id held = conditions().Of(replacement);
  for (const Output& input : inputs) {
    if (conditions().Implies(held, conditions().Of(input))) continue;
    held = conditions().Both(held, conditions().Of(input));
    KeepInside(old, input);
  }
  for (const Output& tensor : RemoveUnusedBehind(inputs, old)) {
    // Order matters only in a graph that changes state.
    const bool ordered = effects().UpTo(*tensor) >= Effect::kRead && effects().Anywhere(graph_) == Effect::kWrite;
    const bool only_draws = tensor->uses().empty() && effects().UpTo(*tensor) == Effect::kRead;
    if (ordered && !only_draws && !DependsOn(*replacement, *tensor)) WaitFor(old, tensor);
  }
  if (is_new) return MergeIntoSource(old);
  Bypass(old);
}

}  // namespace graph_transforms
