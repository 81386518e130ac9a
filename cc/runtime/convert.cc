#include "cc/runtime/convert.h"

#include <algorithm>

#include "cc/tensor/error.h"

namespace graph_transforms {
namespace {

class BlobBuffer : public tensorflow::TensorBuffer {
 public:
  explicit BlobBuffer(const Blob& blob) : TensorBuffer(const_cast<char*>(blob.view().data())), blob_(blob) {}

  size_t size() const override { return blob_.size(); }
  TensorBuffer* root_buffer() override { return this; }
  void FillAllocationDescription(tensorflow::AllocationDescription*) const override {}
  // So that no kernel reuses it for a result.
  bool OwnsMemory() const override { return false; }

 private:
  Blob blob_;
};

tensorflow::TensorShape ShapeFrom(absl::Span<const int64_t> dims) {
  tensorflow::TensorShape shape;
  ThrowIfError(tensorflow::TensorShape::BuildTensorShape(dims, &shape), "bad tensor shape");
  return shape;
}

}  // namespace

bool IsAlignedForKernels(const Blob& bytes) {
  return bytes.is_view() && reinterpret_cast<uintptr_t>(bytes.view().data()) % EIGEN_MAX_ALIGN_BYTES == 0;
}

tensorflow::Tensor NewTensorFlowTensor(DataType dtype, absl::Span<const int64_t> dims) {
  if (dtype != tensorflow::DT_STRING && ElementSize(dtype) == 0) {
    throw Invalid("tensors of type ", TypeName(dtype), " cannot be stored in a graph");
  }
  tensorflow::Tensor tensor(dtype, ShapeFrom(dims));
  if (!tensor.IsInitialized()) throw std::bad_alloc();
  return tensor;
}

tensorflow::Tensor ToTensorFlow(const Tensor& tensor) {
  if (IsAlignedForKernels(tensor.bytes())) {
    return {tensor.dtype(), ShapeFrom(tensor.dims()),
            tensorflow::core::RefCountPtr<tensorflow::TensorBuffer>(new BlobBuffer(tensor.bytes()))};
  }
  tensorflow::Tensor result = NewTensorFlowTensor(tensor.dtype(), tensor.dims());
  if (tensor.dtype() == tensorflow::DT_STRING) {
    std::copy(tensor.strings().begin(), tensor.strings().end(), result.flat<tensorflow::tstring>().data());
  } else {
    PreferHugePages(result.data(), tensor.bytes().size());
    tensor.bytes().CopyTo(static_cast<char*>(result.data()));
  }
  return result;
}

std::optional<Tensor> FromTensorFlow(const tensorflow::Tensor& tensor) {
  const auto sizes = tensor.shape().dim_sizes();
  Dims dims(sizes.begin(), sizes.end());
  if (tensor.dtype() == tensorflow::DT_STRING) {
    const auto flat = tensor.unaligned_flat<tensorflow::tstring>();
    return Tensor(std::move(dims), std::vector<std::string>(flat.data(), flat.data() + flat.size()));
  }
  if (ElementSize(tensor.dtype()) == 0 || !tensor.IsInitialized()) return std::nullopt;
  if (tensor.NumElements() == 0) return Tensor(tensor.dtype(), std::move(dims), Blob());
  const auto owner = std::make_shared<const tensorflow::Tensor>(tensor);
  return Tensor(tensor.dtype(), std::move(dims), Blob::View(owner->tensor_data(), owner));
}

}  // namespace graph_transforms
