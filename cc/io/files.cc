#include "cc/io/files.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <memory>

#include "cc/graph/wire.h"
#include "cc/tensor/error.h"

namespace graph_transforms {
namespace {

namespace fs = std::filesystem;

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

Error Cannot(std::string_view verb, const Path& path, int number = errno) {
  const std::string message = absl::StrCat("cannot ", verb, " '", path.native(), "': ", std::strerror(number));
  return number == ENOENT ? NotFound(message) : Failure(message);
}

class Mapping : public Blob::Source {
 public:
  Mapping(void* memory, size_t size) : memory_(static_cast<char*>(memory)), size_(size) {}
  ~Mapping() override { munmap(memory_, size_); }

  const char* Read(size_t offset, size_t size, char*) const override {
    constexpr size_t kMostResidentBytes = 16 << 20;
    if ((streamed_ += size) > kMostResidentBytes) Evict();
    return memory_ + offset;
  }
  // Dropped pages come back from the page cache when touched, so this is safe while others read.
  void Evict() const override {
    streamed_ = 0;
    madvise(memory_, size_, MADV_DONTNEED);
  }
  const char* memory() const override { return memory_; }

 private:
  char* memory_;
  size_t size_;
  mutable std::atomic<size_t> streamed_ = 0;
};

Blob ReadStream(FILE* file, const Path& path) {
  std::string bytes;
  char block[1 << 16];
  while (const size_t size = fread(block, 1, sizeof block, file)) {
    bytes.append(block, size);
    if (bytes.size() > wire::kLargestMessage) throw Invalid("'", path.native(), "' goes on for more than 2 GiB");
  }
  if (ferror(file)) throw Cannot("read", path);
  return Blob(std::move(bytes));
}

// `name` is what the user calls the file.
void Stream(absl::FunctionRef<void(Rope&)> write, const Path& path, const char* mode, const Path& name) {
  std::string buffer(1 << 20, '\0');
  File file(fopen(path.c_str(), mode), fclose);
  if (!file) throw Cannot("write", name);
  setvbuf(file.get(), buffer.data(), _IOFBF, buffer.size());
  Rope out([&](const Blob& piece) {
    piece.ForEachBlock([&](size_t, std::string_view block) {
      if (fwrite(block.data(), 1, block.size(), file.get()) != block.size()) throw Cannot("write", name);
    });
  });
  write(out);
  out.Flush();
  if (fclose(file.release()) != 0) throw Cannot("write", name);
}

// As /dev/stdout leads to. It may stand for a file, which must then be written through and not replaced.
bool IsOpenDescriptor(const Path& path) {
  std::error_code ignored;
  return fs::equivalent(path.parent_path(), "/proc/self/fd", ignored);
}

// Follows links, even one whose target does not exist yet.
Path TargetOf(const Path& path) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  Path target = fs::absolute(path.has_filename() ? path : path.parent_path());
  for (int links = 0; fs::is_symlink(target, ignored) && !IsOpenDescriptor(target); ++links) {
    if (links == kMostLinks) throw Cannot("write", path, ELOOP);
    target = target.parent_path() / fs::read_symlink(target);
  }
  return IsFolder(target) ? fs::canonical(target) : target;
}

}  // namespace

Path ExpandPath(std::string_view path) {
  if (path.substr(0, 1) != "~") return path;
  const std::string_view tilde = path.substr(0, path.find('/'));
  const char* home = tilde == "~" ? getenv("HOME") : nullptr;
  if (!home) {
    const passwd* user = tilde == "~" ? getpwuid(getuid()) : getpwnam(std::string(tilde.substr(1)).c_str());
    if (!user) return path;
    home = user->pw_dir;
  }
  return absl::StrCat(home, path.substr(tilde.size()));
}

bool IsFile(const Path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool IsFolder(const Path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

Blob ReadFile(const Path& path) {
  const File file(fopen(path.c_str(), "rbe"), fclose);
  struct stat status;
  if (!file || fstat(fileno(file.get()), &status) != 0) throw Cannot("read", path);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return ReadStream(file.get(), path);
  void* memory = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
  if (memory == MAP_FAILED) throw Cannot("read", path);
  return {std::make_shared<Mapping>(memory, status.st_size), static_cast<size_t>(status.st_size)};
}

void WriteFile(const Path& path, absl::FunctionRef<void(Rope&)> write) {
  if (IsFolder(path) || !path.has_filename()) {
    throw Invalid("'", path.native(), "' is a folder; name a file, or ask for --output_format=saved_model");
  }
  std::error_code ignored;
  if (IsOpenDescriptor(TargetOf(path)) || (fs::exists(path, ignored) && !IsFile(path)))
    return Stream(write, path, "abe", path);
  Staged staged(path);
  Stream(write, staged.path(), "wbe", path);
  if (IsFile(path)) fs::permissions(staged.path(), fs::status(path).permissions(), ignored);
  staged.Commit();
}

Staged::Staged(const Path& destination) : destination_(TargetOf(destination)) {
  std::error_code error;
  fs::create_directories(destination_.parent_path(), error);
  if (error) throw Cannot("make the folder for", destination, error.value());

  // Ctrl-C waits until the staged files are either in place or gone.
  sigset_t deferred;
  sigemptyset(&deferred);
  for (int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&deferred, signal);
  pthread_sigmask(SIG_BLOCK, &deferred, &signals_to_restore_);
  std::string pattern = destination_.parent_path() / ".graph_transforms.XXXXXX";
  if (!mkdtemp(pattern.data())) {
    const Error failure = Cannot("write", destination);
    pthread_sigmask(SIG_SETMASK, &signals_to_restore_, nullptr);
    throw failure;
  }
  workspace_ = pattern;
  path_ = workspace_ / "new";
}

Staged::~Staged() {
  std::error_code ignored;
  fs::remove_all(workspace_, ignored);
  pthread_sigmask(SIG_SETMASK, &signals_to_restore_, nullptr);
}

void Staged::Commit() {
  // A folder cannot be renamed over another. Network file systems cannot exchange the two, so the old one steps aside.
  const Path old = workspace_ / "old";
  if (IsFolder(destination_) && rename(destination_.c_str(), old.c_str()) != 0) throw Cannot("replace", destination_);
  if (rename(path_.c_str(), destination_.c_str()) == 0) return;
  const Error failure = Cannot("write", destination_);
  rename(old.c_str(), destination_.c_str());
  throw failure;
}

}  // namespace graph_transforms
