#pragma once

#include <string>

#include "cc/tensor/tensor.h"

namespace graph_transforms {

// As NumPy and tf.DType spell it: "float32", say.
std::string PythonTypeName(DataType dtype);
DataType TypeFromPython(const std::string& name);

// The same value, with bytes that Python can look at. With `copy`, they depend on no one else's memory.
Tensor InMemory(const Tensor& value, bool copy);

}  // namespace graph_transforms
