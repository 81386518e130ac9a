// Converts between our Tensor and tensorflow::Tensor, without copying where possible.
#pragma once

#include <optional>

#include "cc/tensor/tensor.h"
#include "tensorflow/core/framework/tensor.h"

namespace graph_transforms {

// Kernels need aligned memory: this shares the bytes if they are so, and copies them if not.
tensorflow::Tensor ToTensorFlow(const Tensor& tensor);

bool IsAlignedForKernels(const Blob& bytes);

// Shares the memory, except that strings are copied. Nothing for a resource or a variant.
std::optional<Tensor> FromTensorFlow(const tensorflow::Tensor& tensor);

// Allocates, or fails with an Error where TensorFlow would abort.
tensorflow::Tensor NewTensorFlowTensor(DataType dtype, absl::Span<const int64_t> dims);

}  // namespace graph_transforms
