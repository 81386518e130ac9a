#include "cc/io/read_model.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "cc/graph/proto.h"
#include "cc/graph/reader.h"
#include "cc/io/checkpoint.h"
#include "cc/io/formats.h"
#include "cc/io/tracing.h"
#include "tensorflow/core/framework/variable.pb.h"
#include "tensorflow/core/protobuf/saved_model.pb.h"

namespace graph_transforms {
namespace {

namespace fs = std::filesystem;
using tensorflow::MetaGraphDef;

constexpr char kInitSignature[] = "__saved_model_init_op";

// The file that holds the graph, and the checkpoint that was asked for, if one was.
struct Location {
  Path file;
  std::optional<Path> checkpoint;
};

// TensorFlow Serving keeps a model in NAME/1, and Hugging Face in NAME/saved_model/1.
std::optional<Path> SavedModelWithin(const Path& folder) {
  std::optional<Path> last;
  std::error_code ignored;
  for (const Path& parent : {folder, folder / "saved_model"}) {
    for (const Path& entry : fs::directory_iterator(parent, ignored)) {
      if (IsFile(entry / kSavedModelGraphFiles[0])) last = std::max(last.value_or(entry), entry);
    }
  }
  return last;
}

Location Locate(const Path& path) {
  for (std::string_view name : kSavedModelGraphFiles) {
    if (IsFile(path / name)) return {path / name, std::nullopt};
  }
  if (const std::optional<Path> prefix = FindCheckpoint(path)) {
    const Path meta = prefix->native() + ".meta";
    if (IsFile(meta)) return {meta, prefix};
    throw NotFound("the checkpoint's graph '", meta.native(),
                   "' is missing. Give a graph file as the model, and this checkpoint as --input_checkpoint. If it is "
                   "from TensorFlow 2, "
                   "restore the model and save it with tf.saved_model.save");
  }
  if (!IsFolder(path)) return {path, std::nullopt};
  const std::optional<Path> inner = SavedModelWithin(path);
  throw Invalid("the folder holds neither a saved_model.pb nor a checkpoint; name the model in it",
                inner ? absl::StrCat(", such as '", inner->native(), "'") : "");
}

// A MetaGraphDef, with its graph left encoded.
struct MetaGraph {
  MetaGraphDef rest;
  Blob graph;
  bool has_objects = false;

  explicit MetaGraph(const Blob& encoded) {
    std::string small_fields;
    wire::Reader reader(encoded.view());
    for (wire::Field field; reader.Next(field);) {
      if (field.Is(MetaGraphDef::kGraphDefFieldNumber)) {
        graph = encoded.Slice(field.payload);
      } else if (field.Is(MetaGraphDef::kObjectGraphDefFieldNumber)) {
        has_objects = true;
      } else {
        small_fields.append(field.whole);
      }
    }
    ParseInto(rest, small_fields);
  }

  std::set<std::string> tags() const {
    return {rest.meta_info_def().tags().begin(), rest.meta_info_def().tags().end()};
  }

  const tensorflow::CollectionDef& collection(const std::string& name) const {
    const auto found = rest.collection_def().find(name);
    return found == rest.collection_def().end() ? tensorflow::CollectionDef::default_instance() : found->second;
  }
};

MetaGraph ChooseMetaGraph(const Blob& saved_model, const std::vector<std::string>& tags) {
  std::vector<MetaGraph> all;
  wire::Reader reader(saved_model.view());
  for (wire::Field field; reader.Next(field);) {
    if (field.Is(tensorflow::SavedModel::kMetaGraphsFieldNumber)) all.emplace_back(saved_model.Slice(field.payload));
  }
  if (tags.empty() && all.size() == 1) return all.front();
  const std::set<std::string> wanted =
      tags.empty() ? std::set<std::string>{kServeTag} : std::set(tags.begin(), tags.end());
  std::vector<std::string> present;
  for (const MetaGraph& meta : all) {
    if (meta.tags() == wanted) return meta;
    present.push_back(absl::StrCat("--tags=", absl::StrJoin(meta.tags(), ",")));
  }
  throw NotFound("it has no graph tagged '", absl::StrJoin(wanted, ","), "'; choose from ",
                 absl::StrJoin(present, " or "));
}

void TakeGraph(const MetaGraph& meta, const Path& checkpoint, Model& model, DanglingEdges* dangling) {
  model.graph = ReadGraph(meta.graph, dangling);
  // The ports of custom ops are then known without their libraries.
  for (const OpDef& op : meta.rest.meta_info_def().stripped_op_list().op()) {
    if (!model.graph->pool().GetOp(op.name()).signature()) model.graph->pool().DeclareOp(Serialize(op));
  }
  const tensorflow::SaverDef& saver = meta.rest.saver_def();
  model.restore = {checkpoint, saver.filename_tensor_name(), saver.restore_op_name()};
}

void TakeInitOps(const MetaGraph& meta, const std::string& collection, Model& model) {
  const auto& names = meta.collection(collection).node_list().value();
  if (model.init_ops.empty()) model.init_ops.assign(names.begin(), names.end());
}

void TakeSavedModel(const MetaGraph& meta, Model& model) {
  const std::set<std::string> tags = meta.tags();
  model.tags.assign(tags.begin(), tags.end());
  for (const auto& [key, signature] : meta.rest.signature_def()) {
    if (!absl::StartsWith(key, "__saved_model_")) model.signatures[key] = signature;
    if (key == kInitSignature && signature.outputs().contains(key))
      model.init_ops = {signature.outputs().at(key).name()};
  }
  TakeInitOps(meta, kMainOpCollection, model);
  TakeInitOps(meta, "legacy_init_op", model);
  // Without a main op, tf.saved_model.load initialises the tables and the local variables.
  if (model.init_ops.empty()) {
    TakeInitOps(meta, "table_initializer", model);
    for (const std::string& variable : meta.collection("local_variables").bytes_list().value()) {
      model.init_ops.push_back(Parse<tensorflow::VariableDef>(variable).initializer_name());
    }
  }
  model.has_objects = meta.has_objects;

  std::vector<tensorflow::AssetFileDef> assets(meta.rest.asset_file_def().begin(), meta.rest.asset_file_def().end());
  if (assets.empty()) {
    for (const auto& any : meta.collection("saved_model_assets").any_list().value()) {
      assets.push_back(Parse<tensorflow::AssetFileDef>(any.value()));
    }
  }
  for (const auto& asset : assets) model.assets.push_back({asset.tensor_info().name(), asset.filename()});
}

Path FolderOf(const Path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

Path CheckpointOf(const Location& location) {
  return location.checkpoint.value_or(Path(location.file).replace_extension());
}

std::vector<Path> FilesOf(const Location& location, Message message) {
  std::vector<Path> files;
  if (message == Message::kMetaGraphDef) files = CheckpointFiles(CheckpointOf(location));
  for (const char* part : {"variables", "assets", "assets.extra"}) {
    const Path folder = FolderOf(location.file) / part;
    if (message != Message::kSavedModel || !IsFolder(folder)) continue;
    std::copy_if(fs::recursive_directory_iterator(folder), {}, std::back_inserter(files), IsFile);
  }
  std::sort(files.begin(), files.end());
  files.insert(files.begin(), location.file);
  return files;
}

// Errors from below say "it". This names the model, unless they name a file already.
template <typename Read>
auto NamingTheModel(const Path& path, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    if (absl::StartsWith(error.what(), "cannot ")) throw;
    throw error.Within(absl::StrCat("cannot load '", path.native(), "'"));
  }
}

}  // namespace

Model ReadModel(const Path& path, const std::vector<std::string>& tags, DanglingEdges* dangling) {
  return NamingTheModel(path, [&] {
    if (NeedsTracing(path)) {
      const auto trace = std::make_shared<Trace>(path);
      Model model = ReadModel(trace->saved_model, tags, dangling);
      model.traces = {trace};
      if (IsFile(path)) model.bytes = fs::file_size(path);
      return model;
    }
    const Location location = Locate(path);
    const Blob contents = ReadFile(location.file);
    const Decoded decoded = NamingTheModel(location.file, [&] { return DecodeModelFile(contents); });
    Model model;
    model.was_text = decoded.was_text;
    if (decoded.message == Message::kSavedModel) {
      model.kind = Model::kSavedModel;
      model.folder = FolderOf(location.file);
      const MetaGraph meta = ChooseMetaGraph(decoded.binary, tags);
      TakeGraph(meta, model.folder / "variables" / "variables", model, dangling);
      TakeSavedModel(meta, model);
    } else if (decoded.message == Message::kMetaGraphDef) {
      model.kind = Model::kCheckpoint;
      const MetaGraph meta(decoded.binary);
      TakeGraph(meta, CheckpointOf(location), model, dangling);
      TakeInitOps(meta, "table_initializer", model);
    } else {
      model.graph = ReadGraph(decoded.binary, dangling);
    }
    model.bytes = contents.size();
    for (const Path& file : FilesOf(location, decoded.message))
      model.bytes += file == location.file ? 0 : fs::file_size(file);
    return model;
  });
}

Model ReadModelFromBytes(const Blob& bytes) try {
  const Decoded decoded = DecodeModelFile(bytes);
  if (decoded.message != Message::kGraphDef)
    throw Invalid("it is a SavedModel or a MetaGraphDef; give its path to transform_file");
  Model model;
  model.was_text = decoded.was_text;
  model.graph = ReadGraph(decoded.binary);
  model.bytes = bytes.size();
  return model;
} catch (const Error& error) {
  throw error.Within("cannot load the graph");
}

std::vector<Path> ModelFiles(const Path& path) {
  if (NeedsTracing(path)) return {path};
  return NamingTheModel(path, [&] {
    const Location location = Locate(path);
    return FilesOf(location, DecodeModelFile(ReadFile(location.file)).message);
  });
}

}  // namespace graph_transforms
