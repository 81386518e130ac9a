// Tensor, a constant value with a type and a shape, and helpers for shapes and types.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "cc/tensor/blob.h"
#include "tensorflow/core/framework/types.pb.h"

namespace tensorflow {
class TensorProto;
class TensorShapeProto;
}  // namespace tensorflow

namespace graph_transforms {

using tensorflow::DataType;

// Where a shape may be partly known, -1 stands for an unknown size and nullopt for an unknown rank.
using Dims = absl::InlinedVector<int64_t, 4>;
using PartialShape = std::optional<Dims>;

// -1 if a size is unknown or the count overflows.
int64_t ElementCount(absl::Span<const int64_t> dims);
PartialShape ShapeOf(const tensorflow::TensorShapeProto& proto);
void SetShape(tensorflow::TensorShapeProto& proto, const PartialShape& shape);
std::string ShapeString(const PartialShape& shape);

// 0 for types whose elements have no fixed size.
size_t ElementSize(DataType dtype);
bool IsFloat(DataType dtype);
DataType WithoutRef(DataType dtype);
std::string TypeName(DataType dtype);
std::optional<DataType> TypeNamed(std::string_view name);

// An immutable value: cheap to copy, whatever its size.
class Tensor {
 public:
  // A TensorProto may repeat its last element to fill any shape. Decode gives up if that adds more bytes than this.
  static constexpr int64_t kLargestExpansion = 256 << 20;

  Tensor(DataType dtype, Dims dims, Blob bytes) : dtype_(dtype), dims_(std::move(dims)), bytes_(std::move(bytes)) {}
  Tensor(Dims dims, std::vector<std::string> strings);

  // `content` stands for the proto's tensor_content. Nothing for a damaged value, a resource or a variant.
  static std::optional<Tensor> Decode(const tensorflow::TensorProto& proto, const Blob& content);
  // `dtype` is a float type.
  static Tensor OfFloats(DataType dtype, Dims dims, absl::Span<const double> values);
  // `dtype` is an integer type or bool.
  static Tensor OfInts(DataType dtype, Dims dims, absl::Span<const int64_t> values);
  static Tensor Scalar(float value) { return OfFloats(tensorflow::DT_FLOAT, {}, {value}); }

  DataType dtype() const { return dtype_; }
  const Dims& dims() const { return dims_; }
  int rank() const { return dims_.size(); }
  int64_t size() const { return ElementCount(dims_); }
  size_t byte_size() const;
  const Blob& bytes() const { return bytes_; }
  absl::Span<const std::string> strings() const { return strings_ ? *strings_ : absl::Span<const std::string>(); }

  // Empty unless the type is a float type.
  std::vector<double> Floats() const;
  // Empty unless the type is an integer type or bool.
  std::vector<int64_t> Ints() const;

 private:
  DataType dtype_;
  Dims dims_;
  Blob bytes_;
  std::shared_ptr<const std::vector<std::string>> strings_;
};

}  // namespace graph_transforms
