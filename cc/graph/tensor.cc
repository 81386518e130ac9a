#include "cc/graph/tensor.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cc/graph/element_types.h"
#include "tensorflow/core/framework/tensor.h"
#include "tensorflow/core/framework/tensor.pb.h"
#include "tensorflow/core/framework/types.h"

namespace graph_transforms {
namespace {

constexpr size_t kHighestRank = 254;

template <typename T, typename Value>
Blob Pack(absl::Span<const Value> values) {
  std::string bytes(values.size() * sizeof(T), '\0');
  for (size_t i = 0; i < values.size(); ++i) Store(bytes.data(), i, static_cast<T>(values[i]));
  return Blob(std::move(bytes));
}

template <typename T, typename Value>
void Unpack(const Blob& blob, std::vector<Value>& values) {
  values.resize(blob.size() / sizeof(T));
  blob.ForEachBlock([&](size_t offset, std::string_view block) {
    Value* out = values.data() + offset / sizeof(T);
    for (size_t i = 0; i < block.size() / sizeof(T); ++i) out[i] = static_cast<Value>(Load<T>(block.data(), i));
  });
}

// No fewer than the values that the proto lists. Elements past those repeat the last one.
int64_t ListedValues(const tensorflow::TensorProto& proto) {
  return std::max<int64_t>({1, proto.float_val_size(), proto.double_val_size(), proto.int_val_size(),
                            proto.int64_val_size(), proto.bool_val_size(), proto.half_val_size(),
                            proto.uint32_val_size(), proto.uint64_val_size(), proto.scomplex_val_size(),
                            proto.dcomplex_val_size(), static_cast<int64_t>(proto.float8_val().size())});
}

std::optional<Tensor> DecodeStrings(tensorflow::TensorProto proto, const Blob& content, const Dims& dims) {
  // Short lists are padded with copies of their last string.
  const int64_t spelt = content.empty() ? proto.string_val_size() : content.size();
  const int64_t copy_bytes =
      sizeof(std::string) + (proto.string_val().empty() ? 0 : proto.string_val().rbegin()->size());
  if (ElementCount(dims) - spelt > Tensor::kLargestExpansion / copy_bytes) return std::nullopt;
  proto.set_tensor_content(content.ToString());
  tensorflow::Tensor decoded;
  if (!decoded.FromProto(proto)) return std::nullopt;
  const auto flat = decoded.flat<tensorflow::tstring>();
  return Tensor(dims, std::vector<std::string>(flat.data(), flat.data() + flat.size()));
}

}  // namespace

int64_t ElementCount(absl::Span<const int64_t> dims) {
  int64_t count = 1;
  for (int64_t size : dims) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count)) return -1;
  }
  return count;
}

PartialShape ShapeOf(const tensorflow::TensorShapeProto& proto) {
  if (proto.unknown_rank()) return std::nullopt;
  Dims dims;
  for (const auto& dim : proto.dim()) dims.push_back(std::max<int64_t>(dim.size(), -1));
  return dims;
}

void SetShape(tensorflow::TensorShapeProto& proto, const PartialShape& shape) {
  proto.Clear();
  proto.set_unknown_rank(!shape);
  for (int64_t size : shape.value_or(Dims())) proto.add_dim()->set_size(size);
}

std::string ShapeString(const PartialShape& shape) {
  if (!shape) return "<unknown>";
  const auto spell = [](std::string* out, int64_t size) { *out += size < 0 ? "?" : std::to_string(size); };
  return absl::StrCat("[", absl::StrJoin(*shape, ",", spell), "]");
}

size_t ElementSize(DataType dtype) {
  const bool plain = dtype > 0 && dtype < 64 && tensorflow::DataTypeCanUseMemcpy(dtype);
  return plain ? tensorflow::DataTypeSize(dtype) : 0;
}

bool IsFloat(DataType dtype) {
  bool found = false;
  WithFloatType(dtype, [&](auto) { found = true; });
  return found;
}

DataType WithoutRef(DataType dtype) { return tensorflow::BaseType(dtype); }

std::string TypeName(DataType dtype) {
  return tensorflow::DataType_IsValid(dtype) ? tensorflow::DataTypeString(dtype) : "invalid";
}

std::optional<DataType> TypeNamed(std::string_view name) {
  DataType dtype;
  if (!tensorflow::DataTypeFromString(name, &dtype) || tensorflow::IsRefType(dtype)) return std::nullopt;
  return dtype;
}

Tensor::Tensor(Dims dims, std::vector<std::string> strings)
    : dtype_(tensorflow::DT_STRING),
      dims_(std::move(dims)),
      strings_(std::make_shared<const std::vector<std::string>>(std::move(strings))) {}

std::optional<Tensor> Tensor::Decode(const tensorflow::TensorProto& proto, const Blob& content) {
  const PartialShape shape = ShapeOf(proto.tensor_shape());
  const int64_t count = shape && shape->size() <= kHighestRank ? ElementCount(*shape) : -1;
  if (count < 0) return std::nullopt;
  if (proto.dtype() == tensorflow::DT_STRING) return DecodeStrings(proto, content, *shape);

  const int64_t element_size = ElementSize(proto.dtype());
  const int64_t byte_size = ElementCount({count, element_size});
  if (element_size == 0 || byte_size < 0) return std::nullopt;
  if (!content.empty() || count == 0) {
    if (content.size() != static_cast<size_t>(byte_size)) return std::nullopt;
    return Tensor(proto.dtype(), *shape, content);
  }

  const int64_t listed = std::min(count, ListedValues(proto));
  if ((count - listed) * element_size > kLargestExpansion) return std::nullopt;
  tensorflow::TensorProto start = proto;
  SetShape(*start.mutable_tensor_shape(), Dims{listed});
  tensorflow::Tensor decoded;
  if (!decoded.FromProto(start)) return std::nullopt;
  return Tensor(proto.dtype(), *shape, Blob::Padded(std::string(decoded.tensor_data()), element_size, byte_size));
}

Tensor Tensor::OfFloats(DataType dtype, Dims dims, absl::Span<const double> values) {
  Blob bytes;
  WithFloatType(dtype, [&](auto zero) { bytes = Pack<decltype(zero)>(values); });
  return {dtype, std::move(dims), std::move(bytes)};
}

Tensor Tensor::OfInts(DataType dtype, Dims dims, absl::Span<const int64_t> values) {
  Blob bytes;
  WithIntegerType(dtype, [&](auto zero) { bytes = Pack<decltype(zero)>(values); });
  return {dtype, std::move(dims), std::move(bytes)};
}

size_t Tensor::byte_size() const {
  size_t size = bytes_.size();
  for (const std::string& text : strings()) size += text.size() + 2;
  return size;
}

std::vector<double> Tensor::Floats() const {
  std::vector<double> values;
  WithFloatType(dtype_, [&](auto zero) { Unpack<decltype(zero)>(bytes_, values); });
  return values;
}

std::vector<int64_t> Tensor::Ints() const {
  std::vector<int64_t> values;
  WithIntegerType(dtype_, [&](auto zero) { Unpack<decltype(zero)>(bytes_, values); });
  return values;
}

}  // namespace graph_transforms
