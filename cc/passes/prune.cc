#include "cc/passes/prune.h"

#include <algorithm>

#include "cc/graph/order.h"
#include "cc/rewrite/shapes.h"

namespace graph_transforms {
namespace {

// For a node that is in this part of the interface.
std::vector<int> ListedPorts(const Node& node, Interface::Part part) {
  if (!node.roles().higher_port) return {0};
  std::vector<int> ports;
  for (const Output& tensor : node.graph().interface().Tensors(part)) {
    if (tensor.node == &node) ports.push_back(tensor.port);
  }
  return ports;
}

// The ports that the graph or its caller reads.
std::vector<int> WantedPorts(const Node& node) {
  std::vector<int> ports = node.ReadPorts();
  if (node.roles().fetched) {
    for (int port : ListedPorts(node, Interface::kOutputs)) ports.push_back(port);
  }
  return ports;
}

// The nodes and all that depends on them.
std::vector<Node*> WithDescendants(const std::vector<Node*>& roots) {
  NodeMap<bool> seen;
  std::vector<Node*> nodes;
  const auto add = [&](Node* node) {
    if (!std::exchange(seen[*node], true)) nodes.push_back(node);
  };
  for (Node* root : roots) add(root);
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Use& use : nodes[i]->uses()) add(use.reader);
  }
  return nodes;
}

// Whether CutAt has put a placeholder before each of its ports.
bool IsCutAlready(const Node& input) {
  const auto is_placeholder = [](const Output& edge) { return IsPlaceholder(*edge) && !edge->listed(); };
  return input.Is("IdentityN") && std::all_of(input.inputs().begin(), input.inputs().end(), is_placeholder);
}

}  // namespace

void RequireListedNodes(const Graph& graph) {
  const Interface& interface = graph.interface();
  if (interface.empty(Interface::kOutputs)) throw Invalid("the graph has no obvious output; name one in the outputs");
  for (const std::string& name : interface.Names(Interface::kInputs)) graph.Get(TensorName::Parse(name).node, "input");
  for (const std::string& name : interface.Names(Interface::kOutputs))
    graph.Get(TensorName::Parse(name).node, "output");
}

void RemoveUnneededNodes(Graph& graph) {
  std::vector<Node*> roots, unneeded;
  for (auto part : {Interface::kInputs, Interface::kOutputs, Interface::kInitializers, Interface::kAssetPaths}) {
    for (Node* node : graph.interface().Nodes(part)) roots.push_back(node);
  }
  NodeMap<bool> needed = Ancestors(std::move(roots));
  for (Node& node : graph) {
    if (!needed[node]) unneeded.push_back(&node);
  }
  graph.RemoveAll(unneeded);
}

void CutAt(Rewriter& rw, Node& input, std::optional<DataType> dtype, const std::vector<PartialShape>& shapes) {
  constexpr int kMostPorts = 1 << 16;
  int last = 0;
  for (int port : WantedPorts(input)) last = std::max(last, port);
  for (int port : ListedPorts(input, Interface::kInputs)) last = std::max(last, port);
  if (last >= OutputCount(input).value_or(kMostPorts)) throw Invalid("input '", input.name(), "' has no output ", last);

  std::vector<DataType> dtypes;
  for (int port = 0; port <= last; ++port) {
    dtypes.push_back(dtype.value_or(OutputType({input, port}).value_or(tensorflow::DT_FLOAT)));
  }
  const std::vector<Output> earlier_cut = IsCutAlready(input) ? input.CopyInputs() : std::vector<Output>();
  input.ClearEdges();
  for (const Output& placeholder : earlier_cut) {
    if (placeholder->uses().empty()) rw.graph().Remove(*placeholder);
  }
  input.SetDevice("");
  input.RemoveAttr(kColocationAttr);
  if (last == 0) {
    rw.Become(input, "Placeholder", {}).SetType("dtype", dtypes[0]).SetShape("shape", shapes[0]);
    return;
  }
  rw.Become(input, "IdentityN", {}).SetTypes("T", dtypes);
  for (int port = 0; port <= last; ++port) {
    Node& placeholder = rw.AddNode(input, absl::StrCat(input.name(), "/port_", port), "Placeholder", {});
    placeholder.SetType("dtype", dtypes[port]).SetShape("shape", shapes[std::min<size_t>(port, shapes.size() - 1)]);
    input.AddInput(placeholder);
  }
}

bool DropUnfedOutputs(Node& input) {
  const std::vector<int> fed = ListedPorts(input, Interface::kInputs);
  const auto is_fed = [&](int port) { return std::count(fed.begin(), fed.end(), port) > 0; };
  std::vector<Node*> readers;
  for (const Use& use : input.uses()) {
    if (!use.is_control() && !is_fed(use.port)) readers.push_back(use.reader);
  }
  const std::vector<Node*> dependents = WithDescendants(readers);
  if (std::any_of(dependents.begin(), dependents.end(), [](const Node* node) { return node->listed(); })) return false;
  input.graph().RemoveAll(dependents);
  const std::vector<int> wanted = WantedPorts(input);
  return std::all_of(wanted.begin(), wanted.end(), is_fed);
}

bool NeedsStaticShape(Node& input) {
  constexpr std::string_view kOps[] = {"ParallelConcat", "XlaConcatND", "XlaSplitND"};
  if (!input.graph().pool().MayUseAnyOp(kOps)) return false;
  const std::vector<Node*> dependents = WithDescendants({&input});
  return std::any_of(dependents.begin() + 1, dependents.end(),
                     [&](const Node* node) { return std::count(std::begin(kOps), std::end(kOps), node->op()) > 0; });
}

void CutAtComputedInputs(Rewriter& rw) {
  Shapes shapes(rw.graph());
  std::vector<std::pair<Node*, std::vector<PartialShape>>> cuts;
  NodeMap<bool> seen;
  for (Node* node : rw.graph().interface().Nodes(Interface::kInputs)) {
    if (!node->roles().must_be_fed || IsAnyPlaceholder(*node) || IsCutAlready(*node)) continue;
    if (!std::exchange(seen[*node], true)) cuts.emplace_back(node, shapes.IfNotFed(*node));
  }
  // Cutting at a node with one output may leave the other outputs of a node with several unneeded.
  std::stable_partition(cuts.begin(), cuts.end(), [](const auto& cut) { return OutputCount(*cut.first) == 1; });
  for (auto& [node, port_shapes] : cuts) {
    if (!DropUnfedOutputs(*node)) continue;
    const bool any_batch = !NeedsStaticShape(*node);
    for (PartialShape& shape : port_shapes) {
      if (any_batch && shape && shape->size() > 1) shape->front() = -1;
    }
    port_shapes.emplace_back();
    CutAt(rw, *node, std::nullopt, port_shapes);
  }
  rw.ForgetAnalyses();
  if (!cuts.empty()) StopWaitingForUnlistedInputs(rw);
}

void StopWaitingForUnlistedInputs(Rewriter& rw) {
  Graph& graph = rw.graph();
  const std::vector<Node*> order = TopologicalOrder(graph);
  NodeMap<bool> lacks_input, is_used;
  for (Node* node : order) {
    lacks_input[*node] = IsPlaceholder(*node);
    for (const Output& input : node->inputs()) lacks_input[*node] |= lacks_input[*input];
    if (node->fed()) lacks_input[*node] = false;
  }
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    is_used[**node] |= (*node)->listed() || rw.effects().Of(**node) == Effect::kWrite;
    if ((*node)->roles().must_be_fed) continue;
    for (const Output& input : (*node)->inputs()) is_used[*input] |= is_used[**node];
  }
  RemoveControlEdges(rw, [&](Node& source, Node&) {
    return lacks_input[source] && !is_used[source] && rw.effects().UpTo(source) != Effect::kWrite;
  });
}

void RemoveControlEdges(Rewriter& rw, absl::FunctionRef<bool(Node&, Node&)> unwanted_edge) {
  for (Node& node : rw.graph()) rw.RemoveControls(node, [&](Node& source) { return unwanted_edge(source, node); });
}

}  // namespace graph_transforms
