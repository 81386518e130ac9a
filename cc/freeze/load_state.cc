#include "cc/freeze/load_state.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "cc/freeze/freezing.h"
#include "cc/freeze/state.h"
#include "cc/freeze/updates.h"
#include "cc/graph/order.h"
#include "cc/io/checkpoint.h"
#include "cc/passes/prune.h"

namespace graph_transforms {
namespace {

using Keys = absl::flat_hash_set<std::string>;

class StateFreezer {
 public:
  explicit StateFreezer(Model& model) : model_(model), graph_(*model.graph), rw_(graph_) {}

  void Run() {
    FindStoredVariables();
    const std::vector<Writer> init_writers = WritersBehind(model_.init_ops);
    writers_.insert(writers_.end(), init_writers.begin(), init_writers.end());
    Node* initializer = AddInitializer(NeededWriters());
    RemoveUnneededNodes(graph_);
    if (initializer) {
      // The model's own nodes, which may have held the name, are gone now.
      graph_.Rename(*initializer, "init");
      graph_.interface().Set(Interface::kInitializers, {std::string(initializer->name())});
    }
    KeepAssetsInUse();
    FreezeVariables(rw_, [&](Node& variable) { return ValueOf(variable); });
    RemoveUnneededNodes(graph_);
    StopAdvancingUnusedSeeds(rw_);
    RemoveUnneededNodes(graph_);
    graph_.library().KeepOnlyNeededBy(graph_);
    RefuseVariablesInFunctions();
  }

 private:
  // A node that changes state while the model loads.
  struct Writer {
    Node* node;
    Keys touched;
    bool restores;
  };

  std::vector<Node*> NodesNamed(const std::vector<std::string>& names) const {
    std::vector<Node*> nodes;
    for (const std::string& name : names) {
      if (Node* node = graph_.Find(TensorName::Parse(name).node)) nodes.push_back(node);
    }
    return nodes;
  }

  void AddKeysInFunctions(const Node& node, Keys& keys, absl::flat_hash_set<const Function*>& seen) const {
    std::vector<const Node*> pending = {&node};
    while (!pending.empty()) {
      const Node& next = *pending.back();
      pending.pop_back();
      if (const std::optional<std::string> key = StateKeyOf(next)) keys.insert(*key);
      graph_.library().ForEachReferenced(next, [&](const Function& function) {
        if (!seen.insert(&function).second) return;
        for (const Node& inner : *function.body().graph) pending.push_back(&inner);
      });
    }
  }

  std::vector<Writer> WritersBehind(const std::vector<std::string>& roots, bool restores = false) {
    NodeMap<bool> behind = Ancestors(NodesNamed(roots), [](const Node&) { return false; });
    std::vector<Writer> writers;
    for (Node& node : graph_) {
      if (!behind[node] || StateKeyOf(node) || rw_.effects().Of(node) != Effect::kWrite) continue;
      Writer& writer = writers.emplace_back(Writer{&node, {}, restores});
      absl::flat_hash_set<const Function*> seen;
      AddKeysInFunctions(node, writer.touched, seen);
      for (const Output& input : node.inputs())
        AddKeysInFunctions(*OriginOf(input, Behind::kControlFlow), writer.touched, seen);
    }
    return writers;
  }

  // The saver's graph says which entry of the checkpoint belongs to which variable.
  void FindStoredVariables() {
    for (Writer& writer : WritersBehind({model_.restore->op}, /*restores=*/true)) {
      Node& node = *writer.node;
      const auto entry =
          IsAssignment(node) ? restored_.EntryOf(OriginOf(node.input(1), Behind::kControlFlow)) : std::nullopt;
      if (entry && writer.touched.size() == 1) {
        stored_.emplace(*writer.touched.begin(), *entry);
      } else {
        node.RemoveControlsIf([](Node&) { return true; });
        writers_.push_back(std::move(writer));
      }
    }
  }

  // Those that touch state which the outputs, or other needed writers, use.
  std::vector<const Writer*> NeededWriters() {
    std::vector<Node*> roots = graph_.interface().Nodes(Interface::kOutputs);
    std::vector<const Writer*> needed;
    std::vector<bool> taken(writers_.size());
    for (bool grew = true; std::exchange(grew, false);) {
      NodeMap<bool> reached = Ancestors(roots, [](const Node&) { return false; });
      Keys used;
      absl::flat_hash_set<const Function*> seen;
      for (const Node& node : graph_) {
        if (reached[node]) AddKeysInFunctions(node, used, seen);
      }
      for (size_t i = 0; i < writers_.size(); ++i) {
        const Writer& writer = writers_[i];
        const auto is_used = [&](const std::string& key) { return used.contains(key); };
        const bool opaque = writer.touched.empty() && !writer.node->op_info().is_standard();
        if (taken[i] || (!opaque && std::none_of(writer.touched.begin(), writer.touched.end(), is_used))) continue;
        taken[i] = grew = true;
        needed.push_back(&writer);
        roots.push_back(writer.node);
        initialized_.insert(writer.touched.begin(), writer.touched.end());
      }
    }
    return needed;
  }

  Node& AddRestored(Node& reader, const Tensor& value) {
    const std::string name = absl::StrCat(reader.name(), "/restored");
    Node& constant = rw_.AddConst(reader, name, value);
    if (!ImportsTable(reader) || value.rank() < 2) return constant;
    Node& shapeless = rw_.AddNode(reader, name, "PlaceholderWithDefault", {constant});
    return shapeless.SetType("dtype", value.dtype()).SetShape("shape", std::nullopt);
  }

  // Puts the checkpoint's values in place of the RestoreV2 outputs that a writer depends on.
  void EmbedRestoredValues(Node& writer) {
    NodeMap<bool> behind = Ancestors({&writer}, [](const Node& node) { return node.Is("RestoreV2"); });
    for (Node* node : graph_.Nodes()) {
      if (!behind[*node]) continue;
      node->RemoveControlsIf([](Node& source) { return source.Is("RestoreV2"); });
      for (int slot = 0; slot < node->input_count(); ++slot) {
        const std::optional<CheckpointEntry> entry = restored_.EntryOf(node->input(slot));
        if (entry) node->SetInput(slot, AddRestored(*node, Read(*entry)));
      }
    }
  }

  Node* AddInitializer(const std::vector<const Writer*>& writers) {
    if (writers.empty()) return nullptr;
    Node& initializer = graph_.Add("init", "NoOp");
    for (const Writer* writer : writers) {
      if (writer->restores) EmbedRestoredValues(*writer->node);
      initializer.AddControl(*writer->node);
      // A loader restores before it initialises.
      for (const Writer* earlier : writers) {
        if (writer->restores || !earlier->restores) break;
        writer->node->AddControl(*earlier->node);
      }
    }
    graph_.interface().Add(Interface::kInitializers, initializer.name());
    return &initializer;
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

  Tensor Read(const CheckpointEntry& entry) {
    if (!model_.checkpoint) model_.checkpoint = std::make_unique<Checkpoint>(model_.restore->checkpoint);
    return model_.checkpoint->Read(entry.key, entry.slice);
  }

  std::optional<Tensor> ValueOf(const Node& variable) {
    const std::string key = StateKeyOf(variable).value_or("");
    const auto stored = stored_.find(key);
    if (stored == stored_.end() && initialized_.contains(key)) return std::nullopt;
    if (stored == stored_.end() && !model_.restore->op.empty()) {
      throw Invalid("the outputs need variable '", variable.name(), "', which the model neither saves nor initialises");
    }
    // Without a saver, a variable is stored under its own name.
    const Tensor value =
        Read(stored != stored_.end() ? stored->second : CheckpointEntry{std::string(variable.name()), ""});
    const PartialShape declared = ShapeOf(variable.attr("shape").shape());
    const bool other_shape =
        declared && !declared->empty() && ElementCount(*declared) >= 0 && *declared != value.dims();
    if (other_shape || value.dtype() != WithoutRef(variable.attr("dtype").type())) {
      throw Invalid("variable '", variable.name(), "' is ", TypeName(variable.attr("dtype").type()),
                    ShapeString(declared), " in the graph, but ", TypeName(value.dtype()), ShapeString(value.dims()),
                    " in checkpoint '", model_.restore->checkpoint.native(), "'; they are not from the same model");
    }
    return value;
  }

  void RefuseVariablesInFunctions() const {
    for (const auto& function : graph_.library().functions()) {
      for (const Node& node : *function->body().graph) {
        if (!IsVariable(node) || !stored_.contains(StateKeyOf(node).value_or(""))) continue;
        throw Invalid("variable '", node.name(), "' cannot be frozen: function '", function->name(),
                      "' opens it by name");
      }
    }
  }

  Model& model_;
  Graph& graph_;
  Rewriter rw_;
  RestoredTensors restored_;
  absl::flat_hash_map<std::string, CheckpointEntry> stored_;
  std::vector<Writer> writers_;
  Keys initialized_;
};

}  // namespace

void FreezeState(Model& model) { StateFreezer(model).Run(); }

}  // namespace graph_transforms
