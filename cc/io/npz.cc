#include "cc/io/npz.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cc/tensor/error.h"
#include "zlib.h"

namespace graph_transforms {
namespace {

constexpr uint64_t kLargestArray = uint64_t{2} << 30;

Error Damaged() { return Invalid("it is damaged, or is not an .npz file from numpy.savez"); }

std::string_view Part(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) throw Damaged();
  return bytes.substr(offset, size);
}

uint64_t Number(std::string_view bytes, uint64_t offset, size_t size) {
  uint64_t value = 0;
  Part(bytes, offset, size).copy(reinterpret_cast<char*>(&value), size);
  return value;
}

std::string Inflate(std::string_view packed, size_t size) {
  constexpr size_t kBestRatio = 1032;  // Of the deflate format.
  if (size > kBestRatio * packed.size()) throw Damaged();
  std::string bytes(size, '\0');
  z_stream stream = {};
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
  stream.avail_in = packed.size();
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_out = size;
  const bool whole = inflateInit2(&stream, -MAX_WBITS) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;
  inflateEnd(&stream);
  if (!whole) throw Damaged();
  return bytes;
}

// The files of a zip archive, from its central directory.
std::map<std::string, std::string> Unzip(std::string_view zip) {
  const size_t end = zip.rfind("PK\5\6");
  if (end == zip.npos) throw Damaged();
  std::map<std::string, std::string> files;
  for (uint64_t left = Number(zip, end + 10, 2), entry = Number(zip, end + 16, 4); left > 0; --left) {
    const uint64_t size = Number(zip, entry + 24, 4), name_size = Number(zip, entry + 28, 2);
    const uint64_t local = Number(zip, entry + 42, 4);
    if (size > kLargestArray) throw Invalid("it holds an array of over 2 GiB");
    const uint64_t start = local + 30 + Number(zip, local + 26, 2) + Number(zip, local + 28, 2);
    const std::string_view stored = Part(zip, start, Number(zip, entry + 20, 4));
    std::string bytes = Number(zip, entry + 10, 2) == Z_DEFLATED ? Inflate(stored, size) : std::string(stored);
    if (crc32(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != Number(zip, entry + 16, 4))
      throw Damaged();
    files.emplace(Part(zip, entry + 46, name_size), std::move(bytes));
    entry += 46 + name_size + Number(zip, entry + 30, 2) + Number(zip, entry + 32, 2);
  }
  return files;
}

std::string_view Between(std::string_view text, std::string_view before, char after) {
  if (!absl::StrContains(text, before)) throw Damaged();
  text.remove_prefix(text.find(before) + before.size());
  return text.substr(0, text.find(after));
}

std::string ToRowMajor(std::string_view column_major, const Dims& dims, size_t element_size) {
  std::string bytes;
  for (int64_t index = 0, count = ElementCount(dims); index < count; ++index) {
    int64_t source = 0;
    for (int64_t axis = dims.size(), rest = index; axis-- > 0; rest /= dims[axis])
      source = source * dims[axis] + rest % dims[axis];
    bytes.append(column_major.substr(source * element_size, element_size));
  }
  return bytes;
}

std::string Utf32ToUtf8(std::string_view wide) {
  std::string text;
  for (size_t at = 0; at < wide.size(); at += 4) {
    const uint32_t code = Number(wide, at, 4);
    const int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    text.push_back(extra == 0 ? code : (0xff80 >> extra) | code >> 6 * extra);
    for (int i = extra; i-- > 0;) text.push_back(0x80 | (code >> 6 * i & 0x3f));
  }
  return text;
}

Tensor ReadNpy(std::string_view npy) {
  if (!absl::StartsWith(npy, "\x93NUMPY")) throw Damaged();
  const size_t length_size = Number(npy, 6, 1) == 1 ? 2 : 4;
  const std::string_view header = Part(npy, 8 + length_size, Number(npy, 8, length_size));
  const Tensor unreadable(tensorflow::DT_INVALID, {}, Blob());
  if (absl::StrContains(header, "'descr': [")) return unreadable;
  const std::string_view type = Between(header, "'descr': '", '\'');
  Dims dims;
  for (std::string_view size : absl::StrSplit(Between(header, "'shape': (", ')'), ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(size, &dims.emplace_back())) throw Damaged();
  }

  int32_t width = 0;
  if (type.size() < 3 || type[0] == '>' || !absl::SimpleAtoi(type.substr(2), &width) || width <= 0) return unreadable;
  const char kind = type[1];
  const int64_t element_size = kind == 'U' ? int64_t{4} * width : width;
  std::string bytes(Part(npy, 8 + length_size + header.size(), ElementCount({ElementCount(dims), element_size})));
  if (absl::StrContains(header, "'fortran_order': True")) bytes = ToRowMajor(bytes, dims, element_size);
  if (kind == 'S' || kind == 'U') {
    std::vector<std::string> strings;
    for (size_t at = 0; at < bytes.size(); at += element_size) {
      std::string text = bytes.substr(at, element_size);
      if (kind == 'U') text = Utf32ToUtf8(text);
      strings.push_back(text.substr(0, text.find_last_not_of('\0') + 1));
    }
    return {dims, std::move(strings)};
  }
  const char* family = kind == 'f'   ? "float"
                       : kind == 'i' ? "int"
                       : kind == 'u' ? "uint"
                       : kind == 'c' ? "complex"
                                     : "";
  const std::optional<DataType> dtype = TypeNamed(kind == 'b' ? "bool" : absl::StrCat(family, int64_t{8} * width));
  if (!dtype || ElementSize(*dtype) != static_cast<size_t>(width)) return unreadable;
  return {*dtype, dims, Blob(std::move(bytes))};
}

}  // namespace

std::map<std::string, Tensor> ParseNpz(std::string_view bytes) {
  std::map<std::string, Tensor> arrays;
  for (const auto& [name, npy] : Unzip(bytes)) arrays.emplace(absl::StripSuffix(name, ".npy"), ReadNpy(npy));
  if (arrays.empty()) throw Invalid("it holds no arrays");
  return arrays;
}

std::map<std::string, Tensor> ReadNpz(const Path& path) {
  const Blob contents = ReadFile(path);
  try {
    return ParseNpz(contents.view());
  } catch (const Error& error) {
    throw error.Within(absl::StrCat("cannot load '", path.native(), "'"));
  }
}

}  // namespace graph_transforms
