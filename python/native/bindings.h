// The parts of the module, one for each file.
#pragma once

#include "absl/functional/function_ref.h"
#include "cc/graph/rope.h"
#include "pybind11/pybind11.h"
#include "pybind11/stl.h"
#include "python/native/gil.h"

namespace graph_transforms {

void BindValues(py::module_& module);
void BindGraph(py::module_& module);
void BindModel(py::module_& module);
void BindPlugins();

// Runs `encode` without the GIL, and has it write its result straight into a bytes object.
py::bytes ToBytes(absl::FunctionRef<Rope()> encode);

}  // namespace graph_transforms
