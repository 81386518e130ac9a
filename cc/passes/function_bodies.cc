#include "cc/passes/function_bodies.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "cc/graph/writer.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {
namespace {

void ListEnds(FunctionBody& body, Effects& effects) {
  Interface& interface = body.graph->interface();
  auto& controls = body.control_results;
  const auto is_idle = [&](const auto& result) { return effects.UpTo(*result.second) < Effect::kWrite; };
  controls.erase(std::remove_if(controls.begin(), controls.end(), is_idle), controls.end());
  for (const Node* argument : body.arguments) interface.Add(Interface::kInputs, argument->name());
  for (const Node* result : body.results) interface.Add(Interface::kOutputs, result->name());
  for (const auto& [key, node] : controls) interface.Add(Interface::kOutputs, node->name());
  for (const Node& node : *body.graph) {
    if (effects.Of(node) == Effect::kWrite) interface.Add(Interface::kOutputs, node.name());
  }
}

// Returns null if nothing changed.
std::shared_ptr<const Function> Rewritten(Graph& graph, const Function& function,
                                          absl::FunctionRef<void(Rewriter&)> rewrite) {
  FunctionBody body = function.CopyBody();
  Graph& inner = *body.graph;
  inner.SetProducer(graph.producer());
  std::swap(inner.library(), graph.library());
  const absl::Cleanup give_back = [&] { std::swap(inner.library(), graph.library()); };

  Rewriter rw(inner);
  ListEnds(body, rw.effects());
  std::vector<std::string_view> control_names;
  for (const auto& [key, node] : body.control_results) control_names.push_back(node->name());
  const int64_t edits = inner.edits();
  rewrite(rw);
  if (inner.edits() == edits) return nullptr;
  inner.RepairColocation();
  for (size_t i = 0; i < control_names.size(); ++i) body.control_results[i].second = inner.Find(control_names[i]);
  return WriteFunction(function, body, function.name());
}

}  // namespace

void RewriteFunctionBodies(Graph& graph, absl::FunctionRef<void(Rewriter&)> rewrite) {
  std::vector<std::shared_ptr<const Function>> rewritten;
  for (const Function* function : graph.library().NeededBy(graph)) {
    // A function with attributes is a template, whose types are not known yet.
    if (!function->body().problem.empty() || function->signature().attr_size() > 0) continue;
    if (auto result = Rewritten(graph, *function, rewrite)) rewritten.push_back(std::move(result));
  }
  for (auto& function : rewritten) {
    graph.library().Add(std::move(function));
    graph.CountEdit();
  }
}

}  // namespace graph_transforms
