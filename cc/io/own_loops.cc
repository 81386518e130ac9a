#include "cc/io/own_loops.h"

#include <algorithm>
#include <set>

#include "cc/graph/order.h"
#include "cc/graph/writer.h"
#include "cc/rewrite/call_site.h"
#include "cc/rewrite/rewriter.h"

namespace graph_transforms {
namespace {

bool IsLoopWithLists(Node& node) {
  const auto& types = node.attr("T").list().type();
  return node.IsAnyOf({"While", "StatelessWhile"}) &&
         std::count(types.begin(), types.end(), tensorflow::DT_VARIANT) > 0 && EditableSite(node);
}

// A copy of any other node would be fed, or keep state, apart from the original.
bool MayBeCopied(const Node& node, Effects& effects) {
  return !node.fed() && !IsControlFlow(node) &&
         (effects.Of(node) == Effect::kNone || node.IsAnyOf({"ReadVariableOp", "AssignVariableOp"}));
}

Node& CopyWithoutEdges(Node& node) {
  Node& copy = node.graph().Add(node.name(), node.op(), &node);
  copy.SetDevice(node.device());
  copy.CopyAllAttrs(node);
  return copy;
}

void CopyFunctions(Node& loop) {
  Library& library = loop.graph().library();
  const CallSite site = *CallSite::Of(loop);
  for (int index = 0; index < site.function_count(); ++index) {
    const Function& function = site.function(index);
    const std::string name = library.FreeName(function.name());
    library.Add(WriteFunction(function, function.body(), name));
    site.SetFunction(index, name);
  }
}

NodeMap<bool> NeededBy(const Graph& graph, tensorflow::SignatureDef& signature) {
  std::vector<Node*> outputs;
  ForEachTensor(*signature.mutable_outputs(), [&](const std::string&, std::string& name, tensorflow::TensorInfo*) {
    outputs.push_back(graph.GetTensor(name, "signature's tensor").node);
  });
  return Ancestors(outputs);
}

// `taken` has the nodes that earlier signatures need.
void Separate(Graph& graph, tensorflow::SignatureDef& signature, NodeMap<bool>& taken) {
  Effects effects(graph.library());
  NodeMap<bool> needed = NeededBy(graph, signature), is_copied;
  const auto comes_from_copy = [&](const Output& edge) { return is_copied[*edge]; };
  std::vector<Node*> affected;
  for (Node* node : TopologicalOrder(graph)) {
    const bool follows = std::any_of(node->inputs().begin(), node->inputs().end(), comes_from_copy) ||
                         std::any_of(node->controls().begin(), node->controls().end(), comes_from_copy);
    if (!needed[*node] || !(follows || (taken[*node] && IsLoopWithLists(*node)))) continue;
    is_copied[*node] = taken[*node];
    if (taken[*node] && !MayBeCopied(*node, effects)) return;
    affected.push_back(node);
  }

  NodeMap<Node*> copies;
  const auto own = [&](Output tensor) { return copies[*tensor] ? Output(*copies[*tensor], tensor.port) : tensor; };
  for (Node* node : affected) {
    std::vector<Output> edges = node->CopyInputs();
    edges.insert(edges.end(), node->controls().begin(), node->controls().end());
    Node& target = is_copied[*node] ? *(copies[*node] = &CopyWithoutEdges(*node)) : *node;
    target.ClearEdges();
    for (const Output& edge : edges) target.AddEdge(own(edge));
  }
  ForEachTensor(*signature.mutable_outputs(), [&](const std::string&, std::string& name, tensorflow::TensorInfo*) {
    const Output tensor = own(graph.GetTensor(name, "signature's tensor"));
    name = absl::StrCat(tensor->name(), ":", tensor.port);
  });
}

}  // namespace

void GiveSignaturesTheirOwnLoops(Graph& graph, tensorflow::MetaGraphDef& meta) {
  if (!graph.pool().MayUseAnyOp({"While", "StatelessWhile"})) return;
  std::set<std::string> keys;  // The map itself has no steady order.
  for (const auto& [key, signature] : meta.signature_def()) keys.insert(key);
  NodeMap<bool> taken;
  for (const std::string& key : keys) {
    tensorflow::SignatureDef& signature = meta.mutable_signature_def()->at(key);
    Separate(graph, signature, taken);
    NodeMap<bool> needed = NeededBy(graph, signature);
    for (const Node& node : graph) taken[node] |= needed[node];
  }
  absl::flat_hash_set<std::string> bodies;
  for (Node& node : graph) {
    if (IsLoopWithLists(node) && !bodies.insert(node.attr("body").func().name()).second) CopyFunctions(node);
  }
}

}  // namespace graph_transforms
