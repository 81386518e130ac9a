// Paths, and reading and writing whole files.
#pragma once

#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "cc/graph/rope.h"
#include "cc/tensor/blob.h"
#include "cc/tensor/error.h"

namespace graph_transforms {

using Path = std::filesystem::path;

// Expands a leading ~ or ~user.
Path ExpandPath(std::string_view path);

// False, and not an error, when the path cannot be examined. Links are followed.
bool IsFile(const Path& path);
bool IsFolder(const Path& path);
bool IsWithin(const Path& path, const Path& folder);

// "cannot <verb> '<path>'", with the system's reason.
Error Cannot(std::string_view verb, const Path& path, int number = errno);

// Owns what open() returned.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) : number_(std::exchange(other.number_, -1)) {}
  void operator=(Descriptor other) { std::swap(number_, other.number_); }
  ~Descriptor();

  int get() const { return number_; }
  bool is_open() const { return number_ >= 0; }

 private:
  int number_;
};

// A view of the file's bytes. A large file is mapped, so the view changes if someone else writes to the file, and is
// all zeros if they truncate it. Call this inside WatchingInputs, which detects that.
Blob ReadFile(const Path& path);

// Runs `work`, and fails if a file that it read on this thread changes meanwhile. That error replaces any other.
void WatchingInputs(absl::FunctionRef<void()> work);
// Makes that check now, because a result is about to be published. A later change does not make the work fail.
void ConfirmInputs();

// Runs `work`, in which this thread reads files into memory instead of mapping them. For views that are kept.
void CopyingInputs(absl::FunctionRef<void()> work);

// What to do when the destination is a symbolic link.
enum class Link { kFollow, kReplace };

// Leaves either the whole new file or what was there before, and makes missing folders. With kFollow, a pipe or a
// device is simply written to. What `write` appends goes out as it comes.
void WriteFile(const Path& path, absl::FunctionRef<void(Rope& out)> write, Link link = Link::kFollow);

// Writes straight to the path. For the files of a folder that is being staged.
void WritePart(const Path& path, absl::FunctionRef<void(Rope& out)> write);

}  // namespace graph_transforms
