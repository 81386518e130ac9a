#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "cc/graph/wire.h"
#include "cc/io/files.h"

namespace graph_transforms {
namespace {

constexpr off_t kSmallestMappedFile = 256 << 10;

// Touching a mapped page that its file no longer has raises SIGBUS. The handler cannot take a lock, so it finds the
// mappings in a list whose entries are reused but never freed.
struct Region {
  std::atomic<char*> start = nullptr;  // Null while the entry is free.
  std::atomic<size_t> size = 0;
  std::atomic<bool> lost = false;
  Region* next = nullptr;
};

std::atomic<Region*> regions = nullptr;
struct sigaction host_action;

void OnBusError(int, siginfo_t* info, void*) {
  const char* address = static_cast<const char*>(info->si_addr);
  for (Region* region = regions; region; region = region->next) {
    char* start = region->start;
    if (!start || address < start || address >= start + region->size) continue;
    region->lost = true;
    if (mmap(start, region->size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == start) return;
  }
  // Someone else's fault. If their handler passes it back here, the default action ends the process.
  sigaction(SIGBUS, &host_action, nullptr);
  host_action = {};
  raise(SIGBUS);
}

Region& Guard(char* start, size_t size) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  // Every time, because the host may have set a handler of its own since.
  struct sigaction ours = {}, previous;
  ours.sa_sigaction = OnBusError;
  ours.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &ours, &previous);
  if (previous.sa_sigaction != OnBusError) host_action = previous;

  Region* region = regions;
  while (region && region->start) region = region->next;
  if (!region) {
    region = new Region;
    region->next = regions;
    regions = region;
  }
  region->lost = false;
  region->size = size;
  region->start = start;
  return *region;
}

// An open file, and how it was when it was opened.
struct OpenFile {
  explicit OpenFile(const Path& path) : path(path), descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (!descriptor.is_open() || fstat(descriptor.get(), &then) != 0) throw Cannot("read", path);
  }

  bool WasWrittenTo() const {
    const auto differ = [](timespec a, timespec b) { return a.tv_sec != b.tv_sec || a.tv_nsec != b.tv_nsec; };
    struct stat now, by_name;
    if (fstat(descriptor.get(), &now) != 0 || now.st_size != then.st_size || differ(now.st_mtim, then.st_mtim))
      return true;
    // A writer can put the old mtime back, but not the ctime. Renaming, linking and chmod change that too, harmlessly.
    return differ(now.st_ctim, then.st_ctim) && now.st_nlink == then.st_nlink && now.st_mode == then.st_mode &&
           stat(path.c_str(), &by_name) == 0 && by_name.st_ino == then.st_ino;
  }

  Error Changed() const {
    return Failure("'", path.native(), "' changed while it was being read; run again once nothing writes to it");
  }

  Path path;
  Descriptor descriptor;
  struct stat then;
};

class Mapping : public Blob::Source {
 public:
  explicit Mapping(OpenFile file) : file_(std::move(file)), size_(file_.then.st_size) {
    memory_ = static_cast<char*>(mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file_.descriptor.get(), 0));
    if (memory_ == MAP_FAILED) throw Cannot("read", file_.path);
    region_ = &Guard(memory_, size_);
  }
  ~Mapping() override {
    region_->start = nullptr;
    munmap(memory_, size_);
  }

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

  size_t size() const { return size_; }
  void RefuseIfChanged() const {
    if (region_->lost || file_.WasWrittenTo()) throw file_.Changed();
  }

 private:
  OpenFile file_;
  size_t size_;
  char* memory_;
  Region* region_;
  mutable std::atomic<size_t> streamed_ = 0;
};

struct Watch {
  void Check() const {
    for (const auto& mapping : mappings) mapping->RefuseIfChanged();
  }

  std::vector<std::shared_ptr<const Mapping>> mappings;
  bool confirmed = false;
};

thread_local Watch* watch = nullptr;

Blob ReadToEnd(const OpenFile& file) {
  std::string bytes;
  char block[1 << 16];
  while (const ssize_t size = TEMP_FAILURE_RETRY(read(file.descriptor.get(), block, sizeof block))) {
    if (size < 0) throw Cannot("read", file.path);
    bytes.append(block, size);
    if (bytes.size() > wire::kLargestMessage) throw Invalid("'", file.path.native(), "' goes on for more than 2 GiB");
  }
  if (S_ISREG(file.then.st_mode) && file.WasWrittenTo()) throw file.Changed();
  return Blob(std::move(bytes));
}

thread_local bool copying = false;

Blob ReadIntoMemory(const OpenFile& file) {
  const Page page(file.then.st_size);
  PreferHugePages(page.bytes, page.blob.size());
  for (size_t done = 0; done < page.blob.size();) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(file.descriptor.get(), page.bytes + done, page.blob.size() - done));
    if (size <= 0) throw size < 0 ? Cannot("read", file.path) : file.Changed();
    done += size;
  }
  if (file.WasWrittenTo()) throw file.Changed();
  return page.blob;
}

}  // namespace

Blob ReadFile(const Path& path) {
  OpenFile file(path);
  if (!S_ISREG(file.then.st_mode) || file.then.st_size < kSmallestMappedFile) return ReadToEnd(file);
  if (copying) return ReadIntoMemory(file);
  const auto mapping = std::make_shared<Mapping>(std::move(file));
  if (watch) watch->mappings.push_back(mapping);
  return {mapping, mapping->size()};
}

void WatchingInputs(absl::FunctionRef<void()> work) {
  if (watch) return work();
  Watch outermost;
  watch = &outermost;
  const absl::Cleanup stop = [] { watch = nullptr; };
  try {
    work();
  } catch (const std::exception&) {
    outermost.Check();
    throw;
  }
  if (!outermost.confirmed) outermost.Check();
}

void CopyingInputs(absl::FunctionRef<void()> work) {
  const absl::Cleanup restore = [before = std::exchange(copying, true)] { copying = before; };
  work();
}

void ConfirmInputs() {
  if (!watch) return;
  watch->Check();
  watch->confirmed = true;
}

}  // namespace graph_transforms
