#include "cc/freeze/load_state.h"

#include <algorithm>

#include "cc/freeze/variables.h"
#include "cc/graph/order.h"
#include "cc/passes/prune.h"
#include "cc/rewrite/worklist.h"
#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

// A node that changes state while the model loads.
struct Writer {
  Node* node;
  StateKeys touched;
  bool restores;  // It belongs to the saver, and not to the main op.
};

class StateLoader {
 public:
  explicit StateLoader(Model& model) : model_(model), graph_(*model.graph), rw_(graph_) {}

  void Run(Remarks& remarks) {
    std::vector<Node*> restoring, initializing;
    for (const Writer& writer : NeededWriters(AllWriters())) {
      (writer.restores ? restoring : initializing).push_back(writer.node);
      if (writer.restores) restored_keys_.insert(writer.touched.begin(), writer.touched.end());
    }
    if (initializing.empty()) model_.init_ops.clear();
    EmbedRestoredValues(restoring);
    Node& restored = graph_.Add("restored", "NoOp");
    for (Node* writer : restoring) restored.AddControl(*writer);
    Node& initializer = graph_.Add("init", "NoOp").SetBool(kLoadsModelAttr, true);
    initializer.AddControl(restored);
    for (Node* writer : RunAfter(restored, initializing)) initializer.AddControl(*writer);
    if (!restoring.empty() || !initializing.empty()) List(initializer);
    RemoveUnneededNodes(graph_);
    KeepAssetsInUse();

    // A variable's starting value may be computed from another's.
    while (FreezeSteadyVariables(rw_, remarks)) continue;
    // With oneDNN, TensorFlow fuses a layer norm whose weights are constants into a kernel with the wrong epsilon.
    if (graph_.pool().MayUseAnyOp({"Mean"})) ApplyRules(rw_, {CenteringRule()});
    if (!restored.removed() && restored.controls().empty()) rw_.Dissolve(restored);
    graph_.library().KeepOnlyNeededBy(graph_);
    if (initializer.removed()) return;
    // The model's own nodes, which may have held the name, are gone now.
    graph_.Rename(initializer, "init");
    List(initializer);
  }

 private:
  void List(const Node& initializer) {
    graph_.interface().Set(Interface::kInitializers, {});
    graph_.interface().Add(Interface::kInitializers, initializer.name());
  }

  std::vector<Node*> NodesNamed(const std::vector<std::string>& names) const {
    std::vector<Node*> nodes;
    for (const std::string& name : names) {
      if (Node* node = graph_.Find(TensorName::Parse(name).node)) nodes.push_back(node);
    }
    return nodes;
  }

  std::vector<Writer> WritersBehind(const std::vector<std::string>& roots, bool restores) {
    NodeMap<bool> behind = Ancestors(NodesNamed(roots));
    std::vector<Writer> writers;
    for (Node& node : graph_) {
      if (behind[node] && !StateKeyOf(node) && rw_.effects().Of(node) == Effect::kWrite) {
        writers.push_back({&node, StateTouchedBy(node), restores});
      }
    }
    return writers;
  }

  // Whether the node sets a variable whatever that held before.
  bool Overwrites(Node& node) {
    const Node* variable = VariableAssignedBy(node);
    if (!variable || rw_.conditions().IsConditional({node, kControlPort})) return false;
    std::vector<Node*> sources = {node.input(1).node};
    for (const Output& edge : node.controls()) sources.push_back(edge.node);
    if (std::all_of(sources.begin(), sources.end(), [&](Node* s) { return rw_.effects().UpTo(*s) == Effect::kNone; }))
      return true;
    NodeMap<bool> behind = Ancestors(sources);
    return StateUsedBy(graph_, behind).count(*StateKeyOf(*variable)) == 0;
  }

  // A variable is restored once, and not at all if the main op overwrites it.
  std::vector<Writer> AllWriters() {
    std::vector<Writer> writers = WritersBehind(model_.init_ops, /*restores=*/false);
    StateKeys assigned;
    for (const Writer& writer : writers) {
      if (Overwrites(*writer.node)) assigned.insert(writer.touched.begin(), writer.touched.end());
    }
    for (Writer& writer : WritersBehind({model_.restore->op}, /*restores=*/true)) {
      const Node* variable = VariableAssignedBy(*writer.node);
      writer.node->RemoveControlsIf([](Node&) { return true; });
      if (!variable || assigned.insert(*StateKeyOf(*variable)).second) writers.push_back(std::move(writer));
    }
    return writers;
  }

  // Those that touch state which the outputs, or other needed writers, use.
  std::vector<Writer> NeededWriters(const std::vector<Writer>& writers) {
    std::vector<Node*> roots = graph_.interface().Nodes(Interface::kOutputs);
    std::vector<Writer> needed;
    NodeMap<bool> taken, reached;
    StateKeys set;
    for (bool grew = true; std::exchange(grew, false);) {
      reached = Ancestors(roots);
      const StateKeys used = StateUsedBy(graph_, reached);
      for (const Writer& writer : writers) {
        const bool opaque = writer.touched.empty() && !writer.node->op_info().is_standard();
        if (taken[*writer.node] || (!opaque && !Overlap(writer.touched, used))) continue;
        taken[*writer.node] = grew = true;
        needed.push_back(writer);
        roots.push_back(writer.node);
        set.insert(writer.touched.begin(), writer.touched.end());
      }
    }
    for (const Node& node : graph_) {
      if (reached[node] && IsVariable(node) && !set.count(StateKeyOf(node).value_or(""))) RefuseUnsaved(node);
    }
    return needed;
  }

  void RefuseUnsaved(const Node& variable) {
    if (model_.restore->op.empty()) model_.OpenCheckpoint();  // Says so if it is missing.
    throw Invalid("the outputs need variable '", variable.name(),
                  "', which the model neither initialises nor loads from '", model_.restore->checkpoint.native(), "'");
  }

  void CheckFit(const Node& variable, const Tensor& value) const {
    const PartialShape declared = ShapeOf(variable.attr("shape").shape());
    const bool other_shape =
        declared && !declared->empty() && ElementCount(*declared) >= 0 && *declared != value.dims();
    if (!other_shape && value.dtype() == WithoutRef(variable.attr("dtype").type())) return;
    throw Invalid("variable '", variable.name(), "' is ", TypeName(variable.attr("dtype").type()),
                  ShapeString(declared), " in the graph, but ", TypeName(value.dtype()), ShapeString(value.dims()),
                  " in checkpoint '", model_.restore->checkpoint.native(), "'; they are not from the same model");
  }

  Node& AddRestored(Node& reader, const CheckpointEntry& entry) {
    const Tensor value = model_.OpenCheckpoint().Read(entry.key, entry.slice);
    const Node* variable = VariableAssignedBy(reader);
    if (variable) CheckFit(*variable, value);
    const std::string name = absl::StrCat((variable ? *variable : reader).name(), "/restored");
    Node& constant = rw_.AddConst(reader, name, value);
    if (!ImportsTable(reader) || value.rank() < 2) return constant;
    Node& shapeless = rw_.AddNode(reader, name, "PlaceholderWithDefault", {constant});
    return shapeless.SetType("dtype", value.dtype()).SetShape("shape", std::nullopt);
  }

  // Puts the checkpoint's values in place of the RestoreV2 outputs that the writers depend on.
  void EmbedRestoredValues(std::vector<Node*> pending) {
    RestoredTensors restored;
    NodeMap<bool> seen;
    while (!pending.empty()) {
      Node& node = *pending.back();
      pending.pop_back();
      if (std::exchange(seen[node], true)) continue;
      node.RemoveControlsIf([](Node& source) { return source.Is("RestoreV2"); });
      for (int slot = 0; slot < node.input_count(); ++slot) {
        const std::optional<CheckpointEntry> entry = restored.EntryOf(OriginOf(node.input(slot)));
        entry ? node.SetInput(slot, AddRestored(node, *entry)) : pending.push_back(node.input(slot).node);
      }
      for (const Output& edge : node.controls()) pending.push_back(edge.node);
    }
  }

  bool IsRestored(Output tensor) const { return restored_keys_.count(StateKeyOf(*tensor).value_or("")) > 0; }

  // A loader restores before it runs the main op, so whatever there uses restored state must wait for `restored`.
  // What the outputs share with the main op is copied, or each call would restore again. Returns the writers to run.
  std::vector<Node*> RunAfter(Node& restored, std::vector<Node*> writers) {
    NodeMap<bool> in_main_op = Ancestors(writers), shared = Ancestors(graph_.interface().Nodes(Interface::kOutputs));
    NodeMap<Node*> waiting;  // The node itself or its copy, if it depends on restored state.
    std::vector<Node*> dependents;
    for (Node* node : TopologicalOrder(graph_)) {
      const auto waits = [&](const Output& edge) { return IsRestored(edge) || waiting[*edge]; };
      const auto any_waits = [&](auto edges) { return std::any_of(edges.begin(), edges.end(), waits); };
      if (!in_main_op[*node] || (!any_waits(node->inputs()) && !any_waits(node->controls()))) continue;
      waiting[*node] = shared[*node] ? &rw_.AddNode(*node, node->name(), node->op(), {}) : node;
      if (shared[*node]) waiting[*node]->CopyAllAttrs(*node);
      dependents.push_back(node);
    }
    for (Node* original : dependents) {
      std::vector<Output> edges = original->CopyInputs();
      edges.insert(edges.end(), original->controls().begin(), original->controls().end());
      Node& node = *waiting[*original];
      node.ClearEdges();
      for (const Output& edge : edges) node.AddEdge({waiting[*edge] ? *waiting[*edge] : *edge, edge.port});
      if (std::any_of(edges.begin(), edges.end(), [&](Output edge) { return IsRestored(edge); }))
        node.AddControl(restored);
    }
    for (Node*& writer : writers) writer = waiting[*writer] ? waiting[*writer] : writer;
    return writers;
  }

  void KeepAssetsInUse() {
    auto& assets = model_.assets;
    const auto is_gone = [&](const Asset& asset) { return NodesNamed({asset.tensor}).empty(); };
    assets.erase(std::remove_if(assets.begin(), assets.end(), is_gone), assets.end());
    for (const Asset& asset : assets) {
      model_.PathOf(asset);
      graph_.interface().Add(Interface::kAssetPaths, asset.tensor);
    }
  }

  Model& model_;
  Graph& graph_;
  Rewriter rw_;
  StateKeys restored_keys_;
};

}  // namespace

void FreezeState(Model& model, Remarks& remarks) { StateLoader(model).Run(remarks); }

}  // namespace graph_transforms
