#include "cc/io/staged.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <mutex>

#include "absl/strings/match.h"

namespace graph_transforms {
namespace {

namespace fs = std::filesystem;

// A workspace holds the lock, the result, and a folder for the old result to wait in.
constexpr std::string_view kWorkspacePrefix = ".graph_transforms-";
constexpr char kLock[] = "lock", kNew[] = "new", kOld[] = "old";

constexpr int kEndingSignals[] = {SIGINT, SIGTERM, SIGHUP};
std::mutex signals_mutex;
int deferrals = 0;
std::atomic<int> waiting_signal = 0;

void Remember(int signal) { waiting_signal = signal; }

// Leaves alone a signal that the host handles or ignores.
void SwapHandlers(sighandler_t from, sighandler_t to) {
  for (const int number : kEndingSignals) {
    struct sigaction action;
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == from) signal(number, to);
  }
}

Descriptor OpenLock(const Path& workspace) {
  return Descriptor(open((workspace / kLock).c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
}

bool IsDeleted(const Descriptor& file) {
  struct stat status;
  return fstat(file.get(), &status) != 0 || status.st_nlink == 0;
}

// The caller holds the lock. An old result that has no successor goes back, or else stays here for the next run.
void RemoveWorkspace(const Path& workspace, Descriptor lock) {
  std::error_code ignored;
  fs::remove_all(workspace / kNew, ignored);
  for (const Path& old : fs::directory_iterator(workspace / kOld, ignored)) {
    const Path place = workspace.parent_path() / old.filename();
    if (!fs::exists(place, ignored) && rename(old.c_str(), place.c_str()) != 0) return;
  }
  fs::remove_all(workspace / kOld, ignored);
  fs::remove(workspace / kLock, ignored);
  lock = Descriptor();  // NFS keeps a deleted file in its folder for as long as it is open.
  fs::remove(workspace, ignored);
}

void Flush(const Path& path, const Path& name) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  // Some file systems cannot flush a folder, and one that may be written to need not be readable.
  if (file.is_open() && fsync(file.get()) != 0 && errno != EINVAL) throw Cannot("write", name);
}

bool IsOpenDescriptor(const Path& path) {
  std::error_code ignored;
  return fs::equivalent(path.parent_path(), "/proc/self/fd", ignored);
}

// The kernel's own rule for links in folders such as /tmp, which it cannot apply to a link that we read.
bool IsAnotherUsersLink(const Path& link) {
  constexpr mode_t kShared = S_ISVTX | S_IWOTH;
  struct stat status, folder;
  return lstat(link.c_str(), &status) == 0 && stat(link.parent_path().c_str(), &folder) == 0 &&
         (folder.st_mode & kShared) == kShared && status.st_uid != geteuid() && status.st_uid != folder.st_uid;
}

}  // namespace

DeferredSignals::DeferredSignals() {
  const std::lock_guard lock(signals_mutex);
  if (deferrals++ == 0) SwapHandlers(SIG_DFL, Remember);
}

DeferredSignals::~DeferredSignals() {
  const std::lock_guard lock(signals_mutex);
  if (--deferrals > 0) return;
  SwapHandlers(Remember, SIG_DFL);
  if (const int signal = waiting_signal.exchange(0)) raise(signal);
}

void DeferredSignals::StopIfWaiting() {
  if (waiting_signal) throw Failure("stopped by a signal");
}

Path TargetOf(const Path& path) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  Path target = fs::absolute(path.has_filename() ? path : path.parent_path());
  for (int links = 0; fs::is_symlink(target, ignored) && !IsOpenDescriptor(target); ++links) {
    if (links == kMostLinks) throw Cannot("write", path, ELOOP);
    if (IsAnotherUsersLink(target))
      throw Invalid("'", target.native(), "' is another user's link in a shared folder; choose another name");
    target = target.parent_path() / fs::read_symlink(target);
  }
  return IsFolder(target) ? fs::weakly_canonical(target) : target;
}

bool IsStream(const Path& path) {
  std::error_code ignored;
  return IsOpenDescriptor(TargetOf(path)) || fs::is_other(path, ignored);
}

void RecoverFromKilledRuns(const Path& folder) {
  std::error_code ignored;
  for (const Path& entry : fs::directory_iterator(folder, ignored)) {
    struct stat status;
    if (!absl::StartsWith(entry.filename().native(), kWorkspacePrefix) || lstat(entry.c_str(), &status) != 0) continue;
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid()) continue;
    Descriptor lock = OpenLock(entry);
    if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0 && !IsDeleted(lock)) RemoveWorkspace(entry, std::move(lock));
  }
}

Workspace::Workspace(const Path& parent, const Path& purpose) {
  std::error_code error;
  fs::create_directories(parent, error);
  if (error) throw Cannot("make the folder for", purpose, error.value());
  // Until it is locked, another run may take the workspace for an abandoned one.
  do {
    std::string pattern = parent / absl::StrCat(kWorkspacePrefix, "XXXXXX");
    if (!mkdtemp(pattern.data())) throw Cannot("write", purpose);
    path_ = pattern;
    lock_ = OpenLock(path_);
    if (!lock_.is_open() && errno != ENOENT) throw Cannot("write", purpose);
    // Where there are no locks, no other run gets this one either.
    TEMP_FAILURE_RETRY(flock(lock_.get(), LOCK_EX));
  } while (IsDeleted(lock_));
}

Workspace::~Workspace() { RemoveWorkspace(path_, std::move(lock_)); }

Path Workspace::draft() const { return path_ / kNew; }
Path Workspace::aside() const { return path_ / kOld; }

Staged::Staged(const Path& destination, Link link)
    : destination_(link == Link::kFollow ? TargetOf(destination) : fs::absolute(destination)),
      workspace_(destination_.parent_path(), destination),
      path_(workspace_.draft()) {}

void Staged::Commit() {
  ConfirmInputs();
  std::error_code ignored;
  const fs::file_status old = fs::symlink_status(destination_, ignored);
  // A power cut must not cost the old result and the new one both. A first result has nothing to lose, and is spared
  // the wait.
  if (fs::exists(old)) {
    for (const Path& part : fs::recursive_directory_iterator(path_, ignored)) Flush(part, destination_);
    if (old.type() == fs::status(path_).type()) fs::permissions(path_, old.permissions(), ignored);
    Flush(path_, destination_);
  }
  DeferredSignals::StopIfWaiting();
  if (rename(path_.c_str(), destination_.c_str()) == 0) return;
  if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR) throw Cannot("write", destination_);
  ReplaceFolder();
  Flush(destination_.parent_path(), destination_);  // Before the old files are deleted.
}

void Staged::ReplaceFolder() {
  if (renameat2(AT_FDCWD, path_.c_str(), AT_FDCWD, destination_.c_str(), RENAME_EXCHANGE) == 0) return;
  // Network file systems cannot exchange two folders, so the old one steps aside.
  fs::create_directory(workspace_.aside());
  const Path aside = workspace_.aside() / destination_.filename();
  if (rename(destination_.c_str(), aside.c_str()) == 0 && rename(path_.c_str(), destination_.c_str()) == 0) return;
  if (errno != ENOENT && errno != ENOTEMPTY && errno != EEXIST) throw Cannot("replace", destination_);
  throw Failure("another run is writing '", destination_.native(), "'");
}

}  // namespace graph_transforms
