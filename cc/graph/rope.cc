#include "cc/graph/rope.h"

#include <algorithm>
#include <utility>

#include "cc/tensor/parallel.h"

namespace graph_transforms {
namespace {

constexpr size_t kSmallestSharedBlob = 1 << 10;
constexpr size_t kPageBytes = 64 << 10;

}  // namespace

char* Rope::Extend(size_t size) {
  if (filled_ + size > page_.blob.size()) {
    Flush();
    page_ = Page(std::max(size, kPageBytes));
    flushed_ = filled_ = 0;
  }
  size_ += size;
  return page_.bytes + std::exchange(filled_, filled_ + size);
}

void Rope::Append(const Blob& blob) {
  if (blob.size() < kSmallestSharedBlob) return blob.CopyTo(Extend(blob.size()));
  Flush();
  Push(blob);
  size_ += blob.size();
}

void Rope::Append(const Rope& rope) {
  for (const Blob& piece : rope.Pieces()) Append(piece);
}

void Rope::Push(Blob piece) { drain_ ? drain_(piece) : pieces_.push_back(std::move(piece)); }

void Rope::Flush() {
  if (filled_ > flushed_) Push(page_.blob.Slice(flushed_, filled_ - flushed_));
  flushed_ = filled_;
}

std::vector<Blob> Rope::Pieces() const {
  std::vector<Blob> pieces = pieces_;
  pieces.push_back(page_.blob.Slice(flushed_, filled_ - flushed_));
  return pieces;
}

void Rope::CopyTo(char* out) const {
  // A task covers several huge pages, so that threads seldom fault on the same one.
  constexpr size_t kTaskBytes = 4 << 20;
  PreferHugePages(out, size_);
  std::vector<std::vector<std::pair<char*, Blob>>> tasks(size_ / kTaskBytes + 1);
  size_t position = 0;
  for (const Blob& piece : Pieces()) {
    for (size_t offset = 0; offset < piece.size(); offset += kTaskBytes) {
      const Blob part = piece.Slice(offset, std::min(kTaskBytes, piece.size() - offset));
      tasks[position / kTaskBytes].emplace_back(out + position, part);
      position += part.size();
    }
  }
  ParallelFor(tasks.size(), size_, [&](size_t task) {
    for (const auto& [destination, part] : tasks[task]) part.CopyTo(destination);
  });
}

std::string Rope::ToString() const {
  std::string bytes(size_, '\0');
  CopyTo(bytes.data());
  return bytes;
}

}  // namespace graph_transforms
