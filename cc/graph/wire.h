// Reads and writes protobuf's wire format directly, where the generated classes would be too slow or copy weights.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "absl/base/attributes.h"
#include "cc/tensor/error.h"
#include "google/protobuf/io/coded_stream.h"

namespace graph_transforms::wire {

inline constexpr size_t kLargestMessage = std::numeric_limits<int32_t>::max();

enum Type { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

inline Error Damaged() { return Invalid("its protobuf encoding is cut short or damaged"); }

struct Field {
  uint64_t number = 0;
  int type = kVarint;
  std::string_view payload;  // Of a delimited field.
  std::string_view whole;    // With its tag.

  bool Is(int delimited_field) const { return number == static_cast<uint64_t>(delimited_field) && type == kDelimited; }
};

// Steps through the fields of a message without copying them.
class Reader {
 public:
  explicit Reader(std::string_view message) : rest_(message) {}

  ABSL_ATTRIBUTE_ALWAYS_INLINE bool Next(Field& field) {
    if (rest_.empty()) return false;
    // Most fields are short strings with low numbers.
    if (rest_.size() >= 2 && rest_[0] >> 3 > 0 && (rest_[0] & 0x87) == kDelimited && (rest_[1] & 0x80) == 0) {
      const std::string_view whole = Take(2 + rest_[1]);
      field = {static_cast<uint64_t>(whole[0] >> 3), kDelimited, {whole.data() + 2, whole.size() - 2}, whole};
    } else {
      ReadAny(field);
    }
    return true;
  }

 private:
  void ReadAny(Field& field) {
    const char* start = rest_.data();
    const uint64_t tag = Varint();
    field = {tag >> 3, static_cast<int>(tag & 7), {}, {}};
    if (field.number == 0) throw Damaged();
    if (field.type == kDelimited) {
      field.payload = Take(Varint());
    } else if (field.type == kVarint) {
      Varint();
    } else if (field.type == kFixed32 || field.type == kFixed64) {
      Take(field.type == kFixed32 ? 4 : 8);
    } else {
      throw Damaged();
    }
    field.whole = {start, static_cast<size_t>(rest_.data() - start)};
  }

  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = Take(1).front();
      value |= static_cast<uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    throw Damaged();
  }

  std::string_view Take(uint64_t size) {
    if (size > rest_.size()) throw Damaged();
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
};

// The last delimited field with this number, or nothing.
inline std::string_view Find(std::string_view message, int number) {
  std::string_view found;
  Reader reader(message);
  for (Field field; reader.Next(field);) {
    if (field.Is(number)) found = field.payload;
  }
  return found;
}

// The message less its fields with this number.
inline std::string Without(std::string_view message, int number) {
  std::string rest;
  Reader reader(message);
  for (Field field; reader.Next(field);) {
    if (!field.Is(number)) rest.append(field.whole);
  }
  return rest;
}

// The Append functions write to a std::string, a Counter, which only measures, or a Cursor, which fills a buffer.
struct Counter {
  size_t size = 0;
  void push_back(char) { ++size; }
  void append(std::string_view bytes) { size += bytes.size(); }
};

struct Cursor {
  char* at;
  void push_back(char byte) { *at++ = byte; }
  void append(std::string_view bytes) { at += bytes.copy(at, bytes.size()); }
};

template <typename Out>
inline void AppendVarint(Out& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

template <typename Out>
inline void AppendNumber(Out& out, int number, uint64_t value) {
  AppendVarint(out, number << 3 | kVarint);
  AppendVarint(out, value);
}

// What precedes a delimited payload of `size` bytes.
template <typename Out>
inline void AppendHeader(Out& out, int number, size_t size) {
  AppendVarint(out, number << 3 | kDelimited);
  AppendVarint(out, size);
}

template <typename Out>
inline void AppendField(Out& out, int number, std::string_view payload) {
  AppendHeader(out, number, payload.size());
  out.append(payload);
}

inline size_t FieldSize(int number, size_t payload_size) {
  using google::protobuf::io::CodedOutputStream;
  return CodedOutputStream::VarintSize32(number << 3) + CodedOutputStream::VarintSize64(payload_size) + payload_size;
}

// A map is a repeated message with these fields.
inline constexpr int kMapKey = 1;
inline constexpr int kMapValue = 2;

}  // namespace graph_transforms::wire
