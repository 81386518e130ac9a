#include "python/native/workbench.h"

#include <chrono>

#include "absl/cleanup/cleanup.h"
#include "cc/runtime/interrupt.h"

namespace graph_transforms {
namespace {

thread_local Workbench::Lock* innermost_lock = nullptr;

}  // namespace

Workbench::Lock::Lock(Workbench& workbench) : workbench_(workbench), outer_(innermost_lock) {
  constexpr std::chrono::milliseconds kPatience(20);
  while (workbench.holder_ == std::this_thread::get_id() || !workbench.mutex_.try_lock_for(kPatience)) {
    if (workbench.holder_ == std::this_thread::get_id() || workbench.in_python_) {
      throw Failure("the model is busy. While a transform or rule runs, it can only use the graph that it is given");
    }
    check_for_interrupt();
  }
  workbench.holder_ = std::this_thread::get_id();
  innermost_lock = this;
}

Workbench::Lock::~Lock() {
  innermost_lock = outer_;
  workbench_.holder_ = std::thread::id();
  workbench_.mutex_.unlock();
}

void Workbench::WhileInPython(absl::FunctionRef<void()> call) {
  // Locks further out were marked by the call that led here.
  Workbench* held = innermost_lock ? &innermost_lock->workbench_ : nullptr;
  if (!held || held->in_python_.exchange(true)) return call();
  const absl::Cleanup back = [&] { held->in_python_ = false; };
  call();
}

Node& Workbench::NodeOf(int id) {
  if (Node* node = graph().FindById(id)) return *node;
  throw NotFound("the node has been removed from its graph; look up what took its place by name");
}

Output Workbench::TensorOf(TensorId id) {
  Node& node = NodeOf(id.first);
  if (id.second < 0 || id.second >= VisibleOutputCount(node)) {
    throw Invalid("node '", node.name(), "' has no output ", id.second);
  }
  return {node, id.second};
}

Editor& BorrowedWorkbench::editor() {
  if (!editor_) throw Failure("the transform or rule that was given this graph has returned, and its handles are void");
  return *editor_;
}

Editor BorrowedWorkbench::End() {
  const std::lock_guard lock(mutex_);
  Editor last = std::move(*editor_);
  editor_.reset();
  return last;
}

}  // namespace graph_transforms
