#include "cc/io/checkpoint.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cc/graph/proto.h"
#include "cc/io/formats.h"
#include "cc/io/staged.h"
#include "cc/runtime/convert.h"
#include "cc/tensor/parallel.h"
#include "tensorflow/core/lib/hash/crc32c.h"
#include "tensorflow/core/util/saved_tensor_slice_util.h"
#include "tensorflow/core/util/tensor_bundle/tensor_bundle.h"

namespace graph_transforms {
namespace {

namespace fs = std::filesystem;
namespace tf = tensorflow;

// The newest checkpoint according to a training folder's state file.
Path NamedInStateFile(const Path& state_file) {
  const Blob contents = ReadFile(state_file);
  for (std::string_view line : absl::StrSplit(TextOf(contents), '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (!absl::ConsumePrefix(&line, "model_checkpoint_path:")) continue;
    const size_t open = line.find('"'), close = line.rfind('"');
    std::string named;
    if (open == close || !absl::CUnescape(line.substr(open + 1, close - open - 1), &named)) break;
    // The folder may have been moved or copied since, even from Windows, so the files next to the state file come
    // first.
    const Path folder = state_file.parent_path(), beside = folder / named.substr(named.find_last_of("/\\") + 1);
    return IsFile(beside.native() + ".index") || !IsFile((folder / named).native() + ".index") ? beside
                                                                                               : folder / named;
  }
  throw Invalid("'", state_file.native(), "' names no checkpoint; give the checkpoint's prefix instead");
}

std::vector<Path> SortedEntries(const Path& folder) {
  std::error_code ignored;
  std::vector<Path> entries(fs::directory_iterator(folder.empty() ? "." : folder, ignored), {});
  std::sort(entries.begin(), entries.end());
  return entries;
}

std::optional<Path> OnlyCheckpointIn(const Path& folder) {
  std::optional<Path> found;
  for (Path entry : SortedEntries(folder)) {
    if (entry.extension() != ".index" && entry.extension() != ".meta") continue;
    if (found && *found != entry.replace_extension()) {
      throw Invalid("it holds several checkpoints and no 'checkpoint' file; give a prefix, such as '", found->native(),
                    "'");
    }
    if (!found) found = entry.replace_extension();
  }
  return found;
}

Blob ReadPart(const Path& path) {
  Blob contents = ReadFile(path);
  try {
    RefuseLfsPointer(contents);
  } catch (const Error& error) {
    throw error.Within(absl::StrCat("cannot load '", path.native(), "'"));
  }
  return contents;
}

}  // namespace

std::optional<Path> FindCheckpoint(const Path& path) {
  if (IsFolder(path))
    return IsFile(path / kCheckpointStateFile) ? NamedInStateFile(path / kCheckpointStateFile) : OnlyCheckpointIn(path);
  if (!IsFile(path)) {
    if (IsFile(path.native() + ".index") || IsFile(path.native() + ".meta")) return path;
    return std::nullopt;
  }
  if (path.filename() == kCheckpointStateFile) return NamedInStateFile(path);
  if (path.extension() == ".index" || absl::StartsWith(path.extension().native(), ".data-"))
    return Path(path).replace_extension();
  if (IsFile(path.native() + ".meta") && path.extension() != ".pb") return path;
  return std::nullopt;
}

std::vector<Path> CheckpointFiles(const Path& prefix) {
  std::vector<Path> files;
  for (const Path& entry : SortedEntries(prefix.parent_path())) {
    const bool is_part = entry.extension() == ".index" || absl::StartsWith(entry.extension().native(), ".data-");
    if (is_part && entry.stem() == prefix.filename()) files.push_back(entry);
  }
  return files;
}

std::string StampOfCheckpoint(const Path& prefix) {
  std::string stamp;
  std::error_code gone;
  for (const Path& file : CheckpointFiles(prefix))
    absl::StrAppend(&stamp, fs::file_size(file, gone), "@", fs::last_write_time(file, gone).time_since_epoch().count(),
                    " ");
  return stamp;
}

Checkpoint::Checkpoint(Path prefix) : prefix_(std::move(prefix)) {
  const std::string index = prefix_.native() + ".index";
  if (!IsFile(index)) {
    if (IsFile(prefix_)) {
      throw Invalid("'", prefix_.native(),
                    "' is in the checkpoint format from before TensorFlow 0.12; restore it with "
                    "tf.compat.v1.train.Saver and save it again");
    }
    throw NotFound("the checkpoint's index file '", index, "' is missing");
  }
  ReadPart(index);
  // An absolute path is never taken for a URL.
  reader_ = std::make_unique<tf::BundleReader>(tsl::Env::Default(), fs::absolute(prefix_).native());
  ThrowIfError(reader_->status(), absl::StrCat("the checkpoint's index file '", index, "' is corrupt"));
  reader_->Seek(tf::kHeaderEntryKey);
  const auto header = Parse<tf::BundleHeaderProto>(reader_->value());
  if (header.endianness() != tf::BundleHeaderProto::LITTLE) throw Invalid("'", index, "' is from a big-endian machine");
  shard_count_ = header.num_shards();
}

Checkpoint::~Checkpoint() = default;

const Blob& Checkpoint::Shard(int index) {
  if (!shards_.count(index)) {
    shards_[index] = ReadPart(absl::StrFormat("%s.data-%05d-of-%05d", prefix_.native(), index, shard_count_));
  }
  return shards_[index];
}

std::map<std::string, Dims> Checkpoint::Shapes() {
  std::map<std::string, Dims> shapes;
  for (reader_->Seek(tf::kHeaderEntryKey); reader_->Valid(); reader_->Next()) {
    // The header's key is empty, and those of slices start with a zero.
    const std::string key(reader_->key());
    if (key[0] != '\0') shapes[key] = ShapeOf(Parse<tf::BundleEntryProto>(reader_->value()).shape()).value_or(Dims());
  }
  return shapes;
}

Tensor Checkpoint::Read(const std::string& key, const std::string& slice) try {
  reader_->Seek(key);
  if (!reader_->Valid() || reader_->key() != key) throw NotFound("it has no such variable");
  return slice.empty() ? ReadWhole(key) : ReadSlice(key, slice);
} catch (const Error& error) {
  throw error.Within(Describe(key));
}

std::string Checkpoint::Describe(std::string_view key) const {
  return absl::StrCat("variable '", key, "' in checkpoint '", prefix_.native(), "'");
}

void Checkpoint::CheckValuesRead() {
  size_t bytes = 0;
  for (const Unchecked& value : unchecked_) bytes += value.bytes.size();
  std::vector<uint32_t> found(unchecked_.size());
  ParallelFor(found.size(), bytes, [&](size_t i) {
    unchecked_[i].bytes.ForEachBlock(
        [&](size_t, std::string_view block) { found[i] = tf::crc32c::Extend(found[i], block.data(), block.size()); });
  });
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] != unchecked_[i].checksum)
      throw Invalid(Describe(unchecked_[i].key), ": its data file is corrupt (the checksum is wrong)");
  }
  unchecked_.clear();
}

Tensor Checkpoint::ReadWhole(const std::string& key) {
  const auto entry = Parse<tf::BundleEntryProto>(reader_->value());
  const Dims dims = ShapeOf(entry.shape()).value_or(Dims{-1});
  const int64_t element_size = ElementSize(entry.dtype());
  if (entry.slices_size() > 0 || element_size == 0) {
    if (entry.slices_size() == 0 && ElementCount(dims) > static_cast<int64_t>(Shard(entry.shard_id()).size())) {
      throw Invalid("the index is corrupt");
    }
    tf::Tensor tensor = NewTensorFlowTensor(entry.dtype(), dims);
    ThrowIfError(reader_->Lookup(key, &tensor), "its data is missing or corrupt");
    return *FromTensorFlow(tensor);
  }

  const Blob& shard = Shard(entry.shard_id());
  const uint64_t offset = entry.offset(), size = entry.size();
  if (entry.size() != ElementCount({ElementCount(dims), element_size})) throw Invalid("the index is corrupt");
  if (offset > shard.size() || size > shard.size() - offset) throw Invalid("its data file is cut short");
  const Blob bytes = shard.Slice(offset, size);
  unchecked_.push_back({key, bytes, tf::crc32c::Unmask(entry.crc32c())});
  return {entry.dtype(), dims, bytes};
}

Tensor Checkpoint::ReadSlice(const std::string& key, const std::string& slice) {
  const auto entry = Parse<tf::BundleEntryProto>(reader_->value());
  // A slice is spelt "SIZE SIZE ... EXTENTS". TensorFlow's parser aborts on sizes that no tensor can have.
  const PartialShape shape = ShapeOf(entry.shape());
  const std::string sizes = slice.substr(0, slice.rfind(' '));
  if (!shape || ElementCount(*shape) < 0 || sizes != absl::StrJoin(*shape, " ")) {
    throw Invalid("it has shape ", ShapeString(shape), ", but the graph expects [",
                  absl::StrReplaceAll(sizes, {{" ", ","}}), "]");
  }
  tf::TensorShape whole, part;
  tf::TensorSlice where;
  ThrowIfError(tf::checkpoint::ParseShapeAndSlice(slice, &whole, &where, &part), "bad slice");
  tf::Tensor tensor = NewTensorFlowTensor(entry.dtype(), part.dim_sizes());
  ThrowIfError(reader_->LookupSlice(key, where, &tensor), "its data is missing or corrupt");
  return *FromTensorFlow(tensor);
}

void WriteCheckpoint(const Path& prefix, const std::vector<std::pair<std::string, Tensor>>& tensors) {
  tf::BundleWriter writer(tsl::Env::Default(), fs::absolute(prefix).native());
  for (const auto& [key, tensor] : tensors) {
    DeferredSignals::StopIfWaiting();
    ThrowIfError(writer.Add(key, ToTensorFlow(tensor)), "cannot write the variables");
  }
  ThrowIfError(writer.Finish(), "cannot write the variables");
}

}  // namespace graph_transforms
