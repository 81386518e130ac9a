// Letting go of the GIL, and taking it. Once the interpreter is shutting down, Python before 3.14 ends a daemon thread
// that asks for the GIL by unwinding its stack, which aborts a C++ program. Here such a thread sleeps instead.
#pragma once

#include <cxxabi.h>
#include <unistd.h>

#include "pybind11/pybind11.h"

namespace graph_transforms {

namespace py = pybind11;

template <typename Call>
auto UnlessShuttingDown(Call call) {
  try {
    return call();
  } catch (abi::__forced_unwind&) {
    for (;;) pause();
  }
}

class GilReleased {
 public:
  GilReleased() = default;
  GilReleased(const GilReleased&) = delete;
  ~GilReleased() {
    UnlessShuttingDown([&] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

class GilHeld {
 public:
  GilHeld() = default;
  GilHeld(const GilHeld&) = delete;
  ~GilHeld() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = UnlessShuttingDown(PyGILState_Ensure);
};

using WithoutGil = py::call_guard<GilReleased>;

// Python code may let go of the GIL and take it again.
inline py::object CallPython(py::handle function, const py::tuple& arguments) {
  PyObject* result = UnlessShuttingDown([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

}  // namespace graph_transforms
