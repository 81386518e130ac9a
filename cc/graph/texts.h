#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "cc/graph/blob.h"

namespace graph_transforms {

// Short strings, such as names and small constants, packed into pages. Each costs a byte for its size and a four-byte
// id, and never moves or changes.
class Texts {
 public:
  enum Id : uint32_t { kEmpty = 0 };

  Texts() { Allocate(0); }

  Id Add(std::string_view text);
  Id Add(const Blob& blob);

  std::string_view operator[](Id id) const {
    const char* start = pages_[id / kPageBytes].bytes + id % kPageBytes;
    uint32_t size = static_cast<uint8_t>(*start++);
    if (size < kLong) return {start, size};
    std::memcpy(&size, start, sizeof size);
    return {start + sizeof size, size};
  }
  // The same bytes, kept alive by the result.
  Blob Share(Id id) const { return id == kEmpty ? Blob() : pages_[id / kPageBytes].blob.Slice((*this)[id]); }

 private:
  static constexpr uint32_t kPageBytes = 1 << 16;
  static constexpr uint32_t kLong = 255;  // In place of the size, which then follows in four bytes.

  std::pair<Id, char*> Allocate(uint32_t size);

  std::vector<Page> pages_;
  size_t used_ = kPageBytes;  // Of the last page.
};

}  // namespace graph_transforms
