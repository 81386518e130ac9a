#include "cc/graph/texts.h"

#include <algorithm>
#include <limits>

#include "cc/graph/error.h"

namespace graph_transforms {

std::pair<Texts::Id, char*> Texts::Allocate(uint32_t size) {
  const size_t prefix = size < kLong ? 1 : 1 + sizeof size;
  if (used_ + prefix + size > kPageBytes) {
    if (pages_.size() > std::numeric_limits<uint32_t>::max() / kPageBytes) {
      throw Invalid("the graph's names and small constants take more than 4 GiB; transform it in parts");
    }
    // A text that is longer than a page has one to itself.
    pages_.emplace_back(std::max<size_t>(kPageBytes, prefix + size));
    used_ = 0;
  }
  const Id id = static_cast<Id>((pages_.size() - 1) * kPageBytes + used_);
  char* const start = pages_.back().bytes + used_;
  used_ += prefix + size;
  *start = static_cast<char>(std::min(size, kLong));
  if (size >= kLong) std::memcpy(start + 1, &size, sizeof size);
  return {id, start + prefix};
}

Texts::Id Texts::Add(std::string_view text) {
  if (text.empty()) return kEmpty;
  const auto [id, bytes] = Allocate(text.size());
  std::memcpy(bytes, text.data(), text.size());
  return id;
}

Texts::Id Texts::Add(const Blob& blob) {
  if (blob.empty()) return kEmpty;
  const auto [id, bytes] = Allocate(blob.size());
  blob.CopyTo(bytes);
  return id;
}

}  // namespace graph_transforms
