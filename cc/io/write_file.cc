#include <cstdio>
#include <memory>

#include "cc/io/files.h"
#include "cc/io/staged.h"

namespace graph_transforms {
namespace {

// `name` is what the user calls the file.
void Stream(absl::FunctionRef<void(Rope&)> write, const Path& path, const char* mode, const Path& name) {
  std::string buffer(1 << 20, '\0');
  std::unique_ptr<FILE, int (*)(FILE*)> file(fopen(path.c_str(), mode), fclose);
  if (!file) throw Cannot("write", name);
  setvbuf(file.get(), buffer.data(), _IOFBF, buffer.size());
  Rope out([&](const Blob& piece) {
    piece.ForEachBlock([&](size_t, std::string_view block) {
      DeferredSignals::StopIfWaiting();
      if (fwrite(block.data(), 1, block.size(), file.get()) != block.size()) throw Cannot("write", name);
    });
  });
  write(out);
  out.Flush();
  if (fclose(file.release()) != 0) throw Cannot("write", name);
}

}  // namespace

void WriteFile(const Path& path, absl::FunctionRef<void(Rope&)> write, Link link) {
  if (IsFolder(path) || !path.has_filename()) {
    throw Invalid("'", path.native(), "' is a folder; name a file, or ask for --output_format=saved_model");
  }
  if (link == Link::kFollow && IsStream(path)) return Stream(write, path, "abe", path);
  RecoverFromKilledRuns((link == Link::kFollow ? TargetOf(path) : std::filesystem::absolute(path)).parent_path());
  Staged staged(path, link);
  Stream(write, staged.path(), "wbe", path);
  staged.Commit();
}

void WritePart(const Path& path, absl::FunctionRef<void(Rope&)> write) {
  std::filesystem::create_directories(path.parent_path());
  Stream(write, path, "wbe", path.filename());
}

}  // namespace graph_transforms
