#include "cc/io/npz.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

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

// A deflated file, which is unpacked as it is read. That is quick from front to back.
class Inflated : public Blob::Source {
 public:
  explicit Inflated(Blob packed) : packed_(std::move(packed)) {
    if (inflateInit2(&stream_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  ~Inflated() override { inflateEnd(&stream_); }

  const char* Read(size_t offset, size_t size, char* scratch) const override {
    const std::lock_guard lock(mutex_);
    if (offset < stream_.total_out) inflateReset(&stream_);
    while (stream_.total_out < offset) Unpack(scratch, std::min(size, offset - stream_.total_out));
    Unpack(scratch, size);
    return scratch;
  }

 private:
  void Unpack(char* out, size_t size) const {
    stream_.next_out = reinterpret_cast<Bytef*>(out);
    for (stream_.avail_out = size; stream_.avail_out > 0;) {
      int status = Z_BUF_ERROR;
      const size_t piece = std::min<size_t>({size + 64, Blob::kBlockBytes, packed_.size() - stream_.total_in});
      const auto feed = [&](size_t, std::string_view block) {
        stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(block.data()));
        stream_.avail_in = block.size();
        status = inflate(&stream_, Z_NO_FLUSH);
      };
      piece > 0 ? packed_.Slice(stream_.total_in, piece).ForEachBlock(feed) : feed(0, "");
      if (status != Z_OK && stream_.avail_out > 0) throw Damaged();
    }
  }

  const Blob packed_;
  mutable z_stream stream_ = {};
  mutable std::mutex mutex_;
};

// The size, packed size and place of a file. Any that 32 bits cannot hold is in an extra field of its entry.
std::array<uint64_t, 3> Extent(std::string_view zip, uint64_t entry) {
  constexpr uint64_t kSeeExtraField = 0xffffffff, kZip64Tag = 1;
  std::array<uint64_t, 3> numbers = {Number(zip, entry + 24, 4), Number(zip, entry + 20, 4),
                                     Number(zip, entry + 42, 4)};
  uint64_t extra = entry + 46 + Number(zip, entry + 28, 2), at = extra + 4;
  for (uint64_t& number : numbers) {
    if (number == kSeeExtraField && Number(zip, extra, 2) == kZip64Tag)
      number = Number(zip, std::exchange(at, at + 8), 8);
  }
  return numbers;
}

// The files of a zip archive, from its central directory.
std::map<std::string, Blob> Unzip(const Blob& archive, bool in_memory) {
  constexpr size_t kBestRatio = 1032;  // Of the deflate format.
  constexpr uint64_t kZip64EndSize = 76;
  const std::string_view zip = archive.view();
  const size_t end = zip.rfind("PK\5\6");
  if (end == zip.npos) throw Damaged();
  const bool is_zip64 = end >= kZip64EndSize && zip.substr(end - kZip64EndSize, 4) == "PK\6\6";
  uint64_t entry = is_zip64 ? Number(zip, end - kZip64EndSize + 48, 8) : Number(zip, end + 16, 4);
  std::map<std::string, Blob> files;
  for (uint64_t left = Number(zip, end + 10, 2); left > 0; --left) {
    const auto [size, packed_size, local] = Extent(zip, entry);
    const uint64_t name_size = Number(zip, entry + 28, 2);
    if (in_memory && size > kLargestArray) throw Invalid("it holds an array of over 2 GiB");
    const uint64_t start = local + 30 + Number(zip, local + 26, 2) + Number(zip, local + 28, 2);
    Blob bytes = archive.Slice(Part(zip, start, packed_size));
    if (Number(zip, entry + 10, 2) == Z_DEFLATED) {
      if (size > kBestRatio * packed_size) throw Damaged();
      bytes = {std::make_shared<Inflated>(bytes), size};
    }
    if (in_memory) bytes = Blob(bytes.ToString());
    uLong checksum = 0;
    bytes.ForEachBlock([&](size_t, std::string_view block) {
      checksum = crc32(checksum, reinterpret_cast<const Bytef*>(block.data()), block.size());
    });
    if (checksum != Number(zip, entry + 16, 4)) throw Damaged();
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

Blob ToLittleEndian(const Blob& numbers, size_t width) {
  std::string bytes = numbers.ToString();
  for (size_t at = 0; width > 1 && at + width <= bytes.size(); at += width)
    std::reverse(&bytes[at], &bytes[at] + width);
  return Blob(std::move(bytes));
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

Tensor ReadNpy(const Blob& file) {
  constexpr size_t kLongestHeader = 16 << 10;  // NumPy itself refuses a longer one.
  const std::string npy = file.Slice(0, std::min(file.size(), kLongestHeader)).ToString();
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
  if (type.size() < 3 || !absl::SimpleAtoi(type.substr(2), &width) || width <= 0) return unreadable;
  const char kind = type[1];
  const int64_t element_size = kind == 'U' ? int64_t{4} * width : width;
  const uint64_t start = 8 + length_size + header.size(), size = ElementCount({ElementCount(dims), element_size});
  if (size > file.size() - start) throw Damaged();
  Blob elements = file.Slice(start, size);
  if (type[0] == '>' && kind != 'S')
    elements = ToLittleEndian(elements, kind == 'U' ? 4 : kind == 'c' ? width / 2 : width);
  if (absl::StrContains(header, "'fortran_order': True"))
    elements = Blob(ToRowMajor(elements.ToString(), dims, element_size));
  if (kind == 'S' || kind == 'U') {
    const std::string bytes = elements.ToString();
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
  return {*dtype, dims, elements};
}

std::map<std::string, Tensor> ArraysIn(const Blob& archive, bool in_memory) {
  if (absl::StartsWith(archive.view(), "\x93NUMPY"))
    throw Invalid("it is an .npy file, whose array has no name; save it with numpy.savez(path, INPUT_NAME=array)");
  std::map<std::string, Tensor> arrays;
  for (const auto& [name, npy] : Unzip(archive, in_memory))
    arrays.emplace(absl::StripSuffix(name, ".npy"), ReadNpy(npy));
  if (arrays.empty()) throw Invalid("it holds no arrays");
  return arrays;
}

std::map<std::string, Tensor> ArraysInFile(const Path& path, bool in_memory) {
  const Blob contents = ReadFile(path);
  try {
    return ArraysIn(contents, in_memory);
  } catch (const Error& error) {
    throw error.Within(absl::StrCat("cannot load '", path.native(), "'"));
  }
}

}  // namespace

std::map<std::string, Tensor> ParseNpz(std::string_view bytes) {
  return ArraysIn(Blob::View(bytes), /*in_memory=*/true);
}

std::map<std::string, Tensor> ReadNpz(const Path& path) { return ArraysInFile(path, /*in_memory=*/true); }

std::map<std::string, Tensor> OpenNpz(const Path& path) { return ArraysInFile(path, /*in_memory=*/false); }

}  // namespace graph_transforms
