#include "cc/freeze/saver.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "cc/freeze/state.h"
#include "cc/graph/order.h"

namespace graph_transforms {
namespace {

using StoredShapes = std::map<std::string, Dims>;

class SaverBuilder {
 public:
  explicit SaverBuilder(Model& model) : graph_(*model.graph), stored_(model.OpenCheckpoint().Shapes()) {
    const std::vector<Node*> nodes = graph_.Nodes();
    path_ = &graph_.Add("load/path", "Placeholder").SetType("dtype", tensorflow::DT_STRING).SetShape("shape", Dims());
    all_ = &graph_.Add("load/all", "NoOp");
    for (Node* node : nodes) {
      if (ImportsTable(*node)) LoadTable(*node);
      if (IsVariable(*node)) LoadVariable(*node);
    }
    model.restore->path_tensor = path_->name();
    model.restore->op = all_->name();
  }

 private:
  // The entry that one of the graph's own savers reads a tensor from, if the checkpoint has it.
  std::optional<CheckpointEntry> StoredEntryBehind(Output tensor) {
    const std::optional<CheckpointEntry> entry = restored_.EntryOf(OriginOf(tensor));
    return entry && stored_.count(entry->key) ? entry : std::nullopt;
  }

  // Partitions are called <key>/part_0, <key>/part_1, ..., and lie in that order along one axis.
  void FindPartitions(const std::string& key) {
    const Dims& whole = stored_.at(key);
    Dims start(whole.size(), 0);
    for (int index = 0; const Node* part = graph_.Find(absl::StrCat(key, "/part_", index)); ++index) {
      const Dims dims = ShapeOf(part->attr("shape").shape()).value_or(Dims());
      if (dims.size() != whole.size()) return;
      std::vector<std::string> extents;
      for (size_t axis = 0; axis < dims.size(); ++axis) {
        extents.push_back(absl::StrCat(start[axis], ",", dims[axis]));
        if (dims[axis] != whole[axis]) start[axis] += dims[axis];
      }
      partitions_[*part] = {key, absl::StrCat(absl::StrJoin(whole, " "), " ", absl::StrJoin(extents, ":"))};
    }
  }

  std::optional<CheckpointEntry> EntryOf(const Node& variable) {
    const std::string name(variable.name()), whole = name.substr(0, name.rfind("/part_"));
    // Of several savers, such as one more for moving averages, the one that keeps the variable's name wins.
    std::optional<CheckpointEntry> found;
    for (const Use& use : variable.uses()) {
      const auto entry = IsAssignment(*use.reader) ? StoredEntryBehind(use.reader->input(1)) : std::nullopt;
      if (entry && (!found || entry->key == whole)) found = entry;
    }
    if (found) return found;
    if (stored_.count(name)) return CheckpointEntry{name, ""};
    if (!partitions_[variable] && stored_.count(whole)) FindPartitions(whole);
    return partitions_[variable];
  }

  Node& AddRead(const CheckpointEntry& entry, DataType dtype) {
    Node &key = graph_.Add("load/key", "Const"), &slice = graph_.Add("load/slice", "Const");
    key.SetValue(Tensor({1}, {entry.key}));
    slice.SetValue(Tensor({1}, {entry.slice}));
    Node& read = graph_.Add("load/read", "RestoreV2").SetTypes("dtypes", {dtype});
    read.SetInputs({*path_, key, slice});
    return read;
  }

  void LoadVariable(Node& variable) {
    const std::optional<CheckpointEntry> entry = EntryOf(variable);
    if (!entry) return;
    const DataType dtype = WithoutRef(variable.attr("dtype").type());
    const bool is_resource = variable.Is("VarHandleOp");
    Node& assignment = graph_.Add("load/assign", is_resource ? "AssignVariableOp" : "Assign");
    assignment.SetType(is_resource ? "dtype" : "T", dtype).SetInputs({variable, AddRead(*entry, dtype)});
    all_->AddControl(assignment);
  }

  void LoadTable(Node& import) {
    const auto keys = StoredEntryBehind(import.input(1)), values = StoredEntryBehind(import.input(2));
    if (!keys || !values) return;
    import.SetInput(1, AddRead(*keys, import.attr("Tin").type()));
    import.SetInput(2, AddRead(*values, import.attr("Tout").type()));
    all_->AddControl(import);
  }

  Graph& graph_;
  const StoredShapes stored_;
  RestoredTensors restored_;
  NodeMap<std::optional<CheckpointEntry>> partitions_;
  Node *path_, *all_;
};

// From the key of each variable that has an average to that of the average. An average is named after its variable,
// behind any variable scope that it was made in.
std::map<std::string, std::string> AveragesIn(const StoredShapes& stored) {
  std::map<std::string, std::string> averages;
  for (const auto& [key, dims] : stored) {
    std::string_view name = key;
    if (!absl::ConsumeSuffix(&name, "/ExponentialMovingAverage")) continue;
    const size_t unscoped_size = name.size();
    while (!stored.count(std::string(name)) && absl::StrContains(name, '/')) name.remove_prefix(name.find('/') + 1);
    const auto variable = stored.find(std::string(name));
    if (variable == stored.end() || variable->second != dims) continue;
    if (name.size() == unscoped_size || !averages.count(variable->first)) averages[variable->first] = key;
  }
  return averages;
}

}  // namespace

void UseCheckpoint(Model& model, const Path& path) {
  if (model.kind == Model::kGraphDef) {
    model.kind = Model::kCheckpoint;
    model.restore.emplace();
  } else {
    for (const Path& own : CheckpointFiles(model.restore->checkpoint)) model.bytes -= std::filesystem::file_size(own);
  }
  model.restore->checkpoint = FindCheckpoint(path).value_or(path);
  model.OpenCheckpoint();
  for (const Path& file : CheckpointFiles(model.restore->checkpoint)) model.bytes += std::filesystem::file_size(file);
}

void AddSaverIfMissing(Model& model) {
  if (model.restore->op.empty() && !CheckpointFiles(model.restore->checkpoint).empty()) SaverBuilder{model};
}

void LoadMovingAverages(Model& model) {
  Graph& graph = *model.graph;
  const std::map<std::string, std::string> averages = AveragesIn(model.OpenCheckpoint().Shapes());
  if (averages.empty()) {
    throw Invalid("checkpoint '", model.restore->checkpoint.native(),
                  "' has no moving averages (entries named .../ExponentialMovingAverage); leave out --moving_averages");
  }
  Rewriter rw(graph);
  rw.Apply({"RestoreV2"}, [&](Node& read) {
    const std::optional<Tensor> list = ConstantOf(read.input(1));
    if (!list) return;
    std::vector<std::string> keys(list->strings().begin(), list->strings().end());
    for (std::string& key : keys) {
      if (const auto average = averages.find(key); average != averages.end()) key = average->second;
    }
    rw.SetConstantInput(read, 1, Tensor(list->dims(), std::move(keys)));
  });
}

}  // namespace graph_transforms
