// Model: a graph together with what is stored around it, such as its checkpoint, signatures and assets.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cc/graph/graph.h"
#include "cc/io/checkpoint.h"
#include "cc/io/files.h"
#include "tensorflow/core/protobuf/meta_graph.pb.h"

namespace graph_transforms {

inline constexpr char kDefaultSignature[] = "serving_default";
inline constexpr char kPredictMethod[] = "tensorflow/serving/predict";
inline constexpr std::string_view kSavedModelGraphFiles[] = {"saved_model.pb", "saved_model.pbtxt"};
inline constexpr char kServeTag[] = "serve";
inline constexpr char kMainOpCollection[] = "saved_model_main_op";

// A file that goes with a SavedModel. Its path is fed to `tensor` when the initialisers run.
struct Asset {
  std::string tensor;
  std::string name;  // Within the assets folder.
  Path source = {};  // Where the file is, if it comes from another model.
};

// How the model's own graph loads its variables.
struct Restore {
  Path checkpoint;
  std::string path_tensor;
  std::string op;  // Empty if the graph was saved without a saver.
};

// A copy has a graph of its own, with the same weights and node ids.
struct OwnedGraph : std::unique_ptr<Graph> {
  OwnedGraph(std::unique_ptr<Graph> graph = nullptr) : unique_ptr(std::move(graph)) {}
  OwnedGraph(const OwnedGraph& other) : unique_ptr(other ? std::make_unique<Graph>(*other) : nullptr) {}
  OwnedGraph(OwnedGraph&&) = default;
  OwnedGraph& operator=(OwnedGraph other) { return swap(other), *this; }
};

struct Trace;

// A model names its tensors as they were listed in the graph's interface. Transforms do not outdate those names: the
// interface follows each tensor, and Interface::CurrentName says what it is called now.
struct Model {
  enum Kind { kGraphDef, kCheckpoint, kSavedModel };

  Kind kind = kGraphDef;
  bool was_text = false;
  OwnedGraph graph;
  // The size of all its files together.
  size_t bytes = 0;

  std::optional<Restore> restore;
  std::vector<std::string> init_ops;
  // Null until OpenCheckpoint. Call CheckValuesRead before relying on the weights.
  std::shared_ptr<Checkpoint> checkpoint;

  // Holds the SavedModel that stands for a Keras file or a live model.
  std::vector<std::shared_ptr<const Trace>> traces;

  // For a SavedModel.
  Path folder;
  bool has_objects = false;  // TensorFlow 2 saved it, along with its Python objects.
  std::vector<std::string> tags;
  std::map<std::string, tensorflow::SignatureDef> signatures;
  std::vector<Asset> assets;

  Checkpoint& OpenCheckpoint();
  bool HasExtraAssets() const { return kind == kSavedModel && IsFolder(folder / "assets.extra"); }
  // Whether a path in the folder is a link to something that is no part of the model.
  bool LeadsOutside(const Path& path) const;
  // Refuses an asset that is missing, or whose name or link leads out of the model.
  Path PathOf(const Asset& asset) const;
};

// Calls visit(label, name, info) on each tensor of a signature's inputs or outputs, in the order of their keys.
// The label is the key, with a suffix for each part of a sparse or composite tensor, whose `info` is then null.
void ForEachTensor(
    google::protobuf::Map<std::string, tensorflow::TensorInfo>& tensors,
    absl::FunctionRef<void(const std::string& label, std::string& name, tensorflow::TensorInfo* info)> visit);

}  // namespace graph_transforms
