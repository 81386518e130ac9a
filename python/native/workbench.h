// What Python's handles lead to. A handle is a node's id and never a pointer, and each use of it is one locked call,
// made without the GIL. So no Python code runs in the middle of an edit, and a stale handle is an Error.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>
#include <utility>

#include "cc/edit/editor.h"
#include "python/native/gil.h"

namespace graph_transforms {

// A node's id and a port.
using TensorId = std::pair<int, int>;

class Workbench {
 public:
  // Threads take turns. But Python code that runs under the lock, such as a transform, may be waiting for the thread
  // that asks for it, so that is an Error.
  class Lock {
   public:
    explicit Lock(Workbench& workbench);
    Lock(const Lock&) = delete;
    ~Lock();

   private:
    friend class Workbench;

    Workbench& workbench_;
    Lock* outer_;
  };

  virtual ~Workbench() = default;

  // Runs `call`, which calls Python, under whatever locks this thread holds.
  static void WhileInPython(absl::FunctionRef<void()> call);

  // These need the lock.
  virtual Editor& editor() = 0;
  enum Intent { kSameResults, kNewResults };
  virtual void Edit(Intent, absl::FunctionRef<void(Editor&)> edit) { edit(editor()); }
  // Whether its weights may be views of memory that someone else frees or changes.
  virtual bool is_borrowed() const = 0;
  Graph& graph() { return editor().graph(); }
  Node& NodeOf(int id);
  Output TensorOf(TensorId id);

 protected:
  std::timed_mutex mutex_;

 private:
  std::atomic<std::thread::id> holder_{};
  std::atomic<bool> in_python_ = false;
};

// The graph that a transform or a rule is given. Python may keep it, but it ends with the call.
class BorrowedWorkbench : public Workbench {
 public:
  BorrowedWorkbench(Rewriter& rw, Node* matched) : editor_(std::in_place, rw, matched) {}

  Editor& editor() override;
  bool is_borrowed() const override { return true; }
  // Waits for any call that another thread is in. Returns the editor, which is now the caller's alone.
  Editor End();

 private:
  std::optional<Editor> editor_;
};

// Makes a method for Python of a function that expects the lock to be held.
template <typename Result, typename Owner, typename... Arguments>
auto Locked(Result (*method)(Owner&, Arguments...)) {
  return [method](Owner& workbench, Arguments... arguments) {
    const GilReleased released;
    const Workbench::Lock lock(workbench);
    return method(workbench, arguments...);
  };
}

inline TensorId IdOf(Output tensor) { return {tensor->id(), tensor.port}; }

}  // namespace graph_transforms
