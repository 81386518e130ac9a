#pragma once

#include <signal.h>

#include <filesystem>
#include <string>
#include <string_view>

#include "cc/graph/rope.h"
#include "cc/tensor/blob.h"

namespace graph_transforms {

using Path = std::filesystem::path;

// Expands a leading ~ or ~user.
Path ExpandPath(std::string_view path);

// False, and not an error, when the path cannot be examined.
bool IsFile(const Path& path);
bool IsFolder(const Path& path);

// A view of the file's bytes. They are mapped, and pages that have been streamed through are let go again.
Blob ReadFile(const Path& path);

// Leaves either the whole new file or what was there before. Makes missing folders and follows a symbolic link.
// A pipe or a device is simply written to. What `write` appends goes out as it comes.
void WriteFile(const Path& path, absl::FunctionRef<void(Rope& out)> write);

// A file or folder that is built next to its destination, and takes its place in one step or not at all.
class Staged {
 public:
  explicit Staged(const Path& destination);
  Staged(const Staged&) = delete;
  ~Staged();

  // Where to build it.
  const Path& path() const { return path_; }
  void Commit();

 private:
  Path destination_, workspace_, path_;
  sigset_t signals_to_restore_;
};

}  // namespace graph_transforms
