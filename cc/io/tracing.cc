#include "cc/io/tracing.h"

#include <algorithm>
#include <fstream>

#include "absl/strings/match.h"

namespace graph_transforms {
namespace {

std::string Excerpt(const Path& path, std::streamoff offset, size_t size) {
  std::string bytes(size, '\0');
  std::ifstream file(path, std::ios::binary);
  bytes.resize(file.seekg(offset).read(bytes.data(), size).gcount());
  return bytes;
}

}  // namespace

bool NamesLiveModel(const Path& path) {
  return absl::StartsWith(path.native(), "<") && absl::EndsWith(path.native(), " object>") && !IsFile(path) &&
         !IsFolder(path);
}

bool NeedsTracing(const Path& path) {
  if (!IsFile(path)) return NamesLiveModel(path);
  const std::string start = Excerpt(path, 0, 4);
  if (start != "PK\3\4") return start == "\x89HDF";
  // A zip archive ends with the names of its members.
  constexpr std::streamoff kEndBytes = 1 << 20;
  const std::streamoff size = std::filesystem::file_size(path);
  const std::string end = Excerpt(path, std::max<std::streamoff>(size - kEndBytes, 0), kEndBytes);
  return absl::StrContains(end, "config.json") && absl::StrContains(end, "model.weights.");
}

Trace::Trace(const Path& model)
    : workspace(std::filesystem::temp_directory_path(), std::filesystem::temp_directory_path()),
      saved_model(workspace.draft() / "saved") {
  if (!trace_in_python) {
    throw Invalid("it is a .keras or .h5 file, which takes Keras to read; use the command of this name that ",
                  "`pip install .` gives");
  }
  RecoverFromKilledRuns(std::filesystem::temp_directory_path());
  std::filesystem::create_directory(workspace.draft());
  if (const std::optional<std::string> problem = trace_in_python(model, saved_model)) throw Invalid(*problem);
}

}  // namespace graph_transforms
