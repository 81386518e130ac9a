#include "cc/io/destination.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "cc/graph/proto.h"
#include "cc/io/formats.h"
#include "cc/io/read_model.h"
#include "cc/io/tracing.h"
#include "tensorflow/core/protobuf/saved_model.pb.h"

namespace graph_transforms {
namespace {

namespace fs = std::filesystem;
using tensorflow::MetaGraphDef;

// The assets that any of the model's graphs lists, as paths within its folder.
std::set<Path> ListedAssets(const Path& graph_file) try {
  std::set<Path> assets;
  const auto add = [&](std::string_view def) {
    assets.insert(Path("assets") / wire::Find(def, tensorflow::AssetFileDef::kFilenameFieldNumber));
  };
  const Blob saved_model = DecodeModelFile(ReadFile(graph_file)).binary;
  wire::Reader graphs(saved_model.view());
  for (wire::Field graph; graphs.Next(graph);) {
    wire::Reader fields(graph.payload);
    for (wire::Field field; fields.Next(field);) {
      if (field.Is(MetaGraphDef::kAssetFileDefFieldNumber)) add(field.payload);
      if (!field.Is(MetaGraphDef::kCollectionDefFieldNumber)) continue;
      if (wire::Find(field.payload, wire::kMapKey) != "saved_model_assets") continue;
      const auto collection = Parse<tensorflow::CollectionDef>(wire::Find(field.payload, wire::kMapValue));
      for (const auto& any : collection.any_list().value()) add(any.value());
    }
  }
  return assets;
} catch (const Error&) {
  return {};  // A damaged model may be replaced, but vouches for no file.
}

bool IsStandardPart(const Path& name) {
  return name == kSavedModelGraphFiles[0] || name == kSavedModelGraphFiles[1] || name == "fingerprint.pb" ||
         name == "keras_metadata.pb" || name == "debug/saved_model_debug_info.pb" ||
         name == "variables/variables.index" ||
         (name.parent_path() == "variables" && absl::StartsWith(name.filename().native(), "variables.data-"));
}

// With no `successor`, any asset passes.
void RefuseOtherFiles(const Path& folder, const std::optional<Path>& successor) {
  const Path graph_file = folder / kSavedModelGraphFiles[IsFile(folder / kSavedModelGraphFiles[0]) ? 0 : 1];
  const bool is_model = IsFile(graph_file) || IsFile(folder / "fingerprint.pb");
  std::optional<std::set<Path>> listed;
  const auto may_go = [&](const Path& name) {
    if (IsStandardPart(name)) return true;
    if (*name.begin() != "assets" && *name.begin() != "assets.extra") return false;
    if (!successor || IsFile(*successor / name)) return true;
    if (!listed) listed = ListedAssets(graph_file);
    return listed->count(name) > 0;
  };
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const Path name = entry.path().lexically_relative(folder);
    if ((entry.is_directory() && !entry.is_symlink()) || (is_model && may_go(name))) continue;
    throw Invalid("writing a SavedModel to '", folder.native(), "' would delete '", name.native(),
                  "' in it; move that, or choose a new or empty folder");
  }
}

void CheckFolder(const Path& folder, const std::optional<Path>& successor) {
  for (;;) {
    const Descriptor examined(open(folder.c_str(), O_PATH | O_CLOEXEC));
    struct stat before, after;
    if (fstat(examined.get(), &before) != 0) return;
    if (!S_ISDIR(before.st_mode))
      throw Invalid("'", folder.native(), "' is a file, but a SavedModel is a folder; choose another name");
    try {
      return RefuseOtherFiles(folder, successor);
    } catch (const std::exception&) {
      // If another run has just replaced the folder, this saw one that was being deleted.
      if (stat(folder.c_str(), &after) == 0 && after.st_ino == before.st_ino) throw;
    }
  }
}

bool WouldDestroyAny(const std::vector<Path>& files, const Path& out) {
  return std::any_of(files.begin(), files.end(), [&](const Path& file) {
    std::error_code ignored;
    return fs::equivalent(file, out, ignored) || IsWithin(file, out) || IsWithin(fs::absolute(file).parent_path(), out);
  });
}

Error WouldDestroy(const Path& in, const Path& out) {
  return Invalid("writing to '", out.native(), "' would destroy the input '", in.native(), "'; choose another name");
}

}  // namespace

void RefuseNameOfAnotherFormat(const Path& out) {
  constexpr std::string_view kLite = "convert it with tf.lite.TFLiteConverter.from_saved_model";
  constexpr std::string_view kKeras =
      "load it with keras.layers.TFSMLayer, as a graph cannot become Keras layers again";
  constexpr std::pair<std::string_view, std::string_view> kNextSteps[] = {
      {".tflite", kLite},
      {".lite", kLite},
      {".onnx", "convert it with `python -m tf2onnx.convert --saved-model`"},
      {".mlmodel", "convert it with coremltools.convert"},
      {".mlpackage", "convert it with coremltools.convert"},
      {".keras", kKeras},
      {".h5", kKeras},
      {".hdf5", kKeras}};
  const std::string extension = absl::AsciiStrToLower((out / "").parent_path().extension().native());
  for (const auto& [foreign, next_step] : kNextSteps) {
    if (extension != foreign) continue;
    throw Invalid("'", out.native(), "' names a ", foreign, " file, but the result is a GraphDef or a SavedModel. ",
                  "Write it under another name with --output_format=saved_model, and ", next_step);
  }
}

void RefuseToDestroyInput(const Path& in, const Path& out) {
  // The result would be copied into itself.
  if (const Path extra = (IsFile(in) ? in.parent_path() : in) / "assets.extra"; IsFolder(extra) && IsWithin(out, extra))
    throw Invalid("'", out.native(), "' is among the input's own files; choose a place outside '", extra.native(), "'");
  std::error_code ignored;
  if (!fs::exists(out, ignored) || fs::is_other(in, ignored)) return;
  const std::vector<Path> files = ModelFiles(in);
  if (!WouldDestroyAny(files, out)) return RefuseToDestroy({files.front().parent_path() / kCheckpointStateFile}, out);
  if (IsFile(out) && !NeedsTracing(in) && DecodeModelFile(ReadFile(files.front())).message == Message::kGraphDef)
    return;
  throw WouldDestroy(in, out);
}

void RefuseToDestroyCheckpoint(const Path& checkpoint, const Path& out) {
  const Path prefix = FindCheckpoint(checkpoint).value_or(checkpoint);
  RefuseToDestroy(CheckpointFiles(prefix), out);
  RefuseToDestroy({prefix.parent_path() / kCheckpointStateFile}, out);
}

void RefuseToDestroy(const std::vector<Path>& files, const Path& out) {
  for (const Path& file : files) {
    if (IsFile(file) && WouldDestroyAny({file}, out)) throw WouldDestroy(file, out);
  }
}

void CheckSavedModelDestination(const Path& folder) {
  RecoverFromKilledRuns(TargetOf(folder).parent_path());
  CheckFolder(folder, std::nullopt);
}

void ReplaceSavedModel(Staged& staged, const Path& folder) {
  CheckFolder(folder, staged.path());
  staged.Commit();
}

void MoveIntoPlace(const Path& result, const Path& destination) {
  Staged staged(destination, Link::kReplace);
  if (rename(result.c_str(), staged.path().c_str()) != 0) throw Cannot("write", destination);
  IsFolder(staged.path()) ? ReplaceSavedModel(staged, destination) : staged.Commit();
}

}  // namespace graph_transforms
