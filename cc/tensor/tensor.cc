#include "cc/tensor/tensor.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cc/tensor/element_types.h"
#include "google/protobuf/io/coded_stream.h"
#include "tensorflow/core/framework/tensor.pb.h"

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

// The low bytes of each value, as the proto widens small types.
template <typename Values>
std::string LowBytes(const Values& values, size_t size) {
  std::string bytes;
  for (const auto& value : values) bytes.append(reinterpret_cast<const char*>(&value), size);
  return bytes;
}

// The elements that the proto lists one by one.
std::string ListedBytes(const tensorflow::TensorProto& proto) {
  using namespace tensorflow;
  const DataType dtype = proto.dtype();
  if (dtype == DT_FLOAT || dtype == DT_COMPLEX64)
    return LowBytes(dtype == DT_FLOAT ? proto.float_val() : proto.scomplex_val(), 4);
  if (dtype == DT_DOUBLE || dtype == DT_COMPLEX128)
    return LowBytes(dtype == DT_DOUBLE ? proto.double_val() : proto.dcomplex_val(), 8);
  if (dtype == DT_HALF || dtype == DT_BFLOAT16) return LowBytes(proto.half_val(), 2);
  if (dtype == DT_INT64) return LowBytes(proto.int64_val(), 8);
  if (dtype == DT_UINT32) return LowBytes(proto.uint32_val(), 4);
  if (dtype == DT_UINT64) return LowBytes(proto.uint64_val(), 8);
  if (dtype == DT_BOOL) return LowBytes(proto.bool_val(), 1);
  if (absl::StartsWith(DataType_Name(dtype), "DT_FLOAT")) return std::string(proto.float8_val());
  return LowBytes(proto.int_val(), ElementSize(dtype));
}

// A content holds the length of every string, and then their characters.
std::optional<Tensor> DecodeStringContent(const std::string& content, const Dims& dims) {
  if (static_cast<size_t>(ElementCount(dims)) > content.size()) return std::nullopt;
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(content.data()), content.size());
  std::vector<uint32_t> lengths(ElementCount(dims));
  std::vector<std::string> strings;
  for (uint32_t& length : lengths) {
    if (!in.ReadVarint32(&length)) return std::nullopt;
  }
  for (uint32_t length : lengths) {
    if (!in.ReadString(&strings.emplace_back(), length)) return std::nullopt;
  }
  return in.ExpectAtEnd() ? std::optional(Tensor(dims, std::move(strings))) : std::nullopt;
}

std::optional<Tensor> DecodeStrings(const tensorflow::TensorProto& proto, const Blob& content, const Dims& dims) {
  if (!content.empty()) return DecodeStringContent(content.ToString(), dims);
  std::vector<std::string> strings(proto.string_val().begin(), proto.string_val().end());
  const std::string last = strings.empty() ? "" : strings.back();
  const int64_t copy_bytes = sizeof(std::string) + last.size();
  if (ElementCount(dims) - proto.string_val_size() > Tensor::kLargestExpansion / copy_bytes) return std::nullopt;
  strings.resize(ElementCount(dims), last);
  return Tensor(dims, std::move(strings));
}

// Most types have their bits in their names, and those of under eight bits take a byte each.
size_t SizeByName(std::string_view name) {
  if (name == "bool") return 1;
  if (name == "half") return 2;
  if (name == "float") return 4;
  if (name == "double") return 8;
  const size_t digits = name.find_first_of("123456789");
  return digits == name.npos ? 0 : std::max(1, std::atoi(name.data() + digits) / 8);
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
  static const auto sizes = [] {
    std::array<size_t, 64> by_type;
    for (size_t i = 0; i < by_type.size(); ++i) by_type[i] = SizeByName(TypeName(static_cast<DataType>(i)));
    return by_type;
  }();
  return static_cast<size_t>(dtype) < sizes.size() ? sizes[dtype] : 0;
}

bool IsFloat(DataType dtype) {
  bool found = false;
  WithFloatType(dtype, [&](auto) { found = true; });
  return found;
}

DataType WithoutRef(DataType dtype) {
  constexpr int kRefOffset = tensorflow::DT_FLOAT_REF - tensorflow::DT_FLOAT;
  return dtype > kRefOffset ? static_cast<DataType>(dtype - kRefOffset) : dtype;
}

std::string TypeName(DataType dtype) {
  if (!tensorflow::DataType_IsValid(dtype)) return "invalid";
  return absl::AsciiStrToLower(tensorflow::DataType_Name(dtype).substr(std::strlen("DT_")));
}

std::optional<DataType> TypeNamed(std::string_view name) {
  if (name == "float16") return tensorflow::DT_HALF;
  if (name == "float32") return tensorflow::DT_FLOAT;
  if (name == "float64") return tensorflow::DT_DOUBLE;
  DataType dtype;
  if (!tensorflow::DataType_Parse("DT_" + absl::AsciiStrToUpper(name), &dtype)) return std::nullopt;
  if (dtype == tensorflow::DT_INVALID || TypeName(WithoutRef(dtype)) != name) return std::nullopt;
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

  // Elements past those that are listed repeat the last one, or are zero.
  std::string start = ListedBytes(proto);
  const int64_t listed = std::clamp<int64_t>(start.size() / element_size, 1, count);
  if ((count - listed) * element_size > kLargestExpansion) return std::nullopt;
  start.resize(listed * element_size);
  return Tensor(proto.dtype(), *shape, Blob::Padded(std::move(start), element_size, byte_size));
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
