// Writes a file or folder atomically, so that no failure, signal, power cut or second run leaves half of one.
#pragma once

#include "cc/io/files.h"

namespace graph_transforms {

// While one exists, signals that would end the process are held back. They take effect when the last one is destroyed.
class DeferredSignals {
 public:
  DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  ~DeferredSignals();

  // Fails if one is waiting, so that long work unwinds soon.
  static void StopIfWaiting();
};

// A hidden folder for one run. The destructor removes it; after a killed run, RecoverFromKilledRuns does.
class Workspace {
 public:
  // `purpose` is what to name if it cannot be made.
  Workspace(const Path& parent, const Path& purpose);
  Workspace(const Workspace&) = delete;
  ~Workspace();

  // Where to make a file or folder.
  Path draft() const;
  // Where a folder that was beside the workspace may wait. It goes back if nothing takes its place.
  Path aside() const;

 private:
  Path path_;
  Descriptor lock_;  // Tells other runs that it is in use.
};

// A file or folder that is built in a hidden workspace beside its destination. Without Commit it is discarded.
class Staged {
 public:
  explicit Staged(const Path& destination, Link link = Link::kFollow);

  // Where to build it.
  const Path& path() const { return path_; }
  // Moves it into place, replacing whatever is at the destination.
  void Commit();

 private:
  void ReplaceFolder();

  DeferredSignals signals_;
  Path destination_;
  Workspace workspace_;
  Path path_;
};

// Where writing to the path leads, through links, even one whose target does not exist yet.
Path TargetOf(const Path& path);

// Whether the path is a pipe, a device or an open descriptor such as /dev/stdout: written through, never replaced.
bool IsStream(const Path& path);

// Removes the workspaces that killed runs left in the folder, and puts back what one of them had moved aside.
void RecoverFromKilledRuns(const Path& folder);

}  // namespace graph_transforms
