#include "cc/graph/rope.h"

#include <algorithm>
#include <utility>

#include "cc/graph/parallel.h"

namespace graph_transforms {
namespace {

constexpr size_t kSmallestSharedBlob = 1 << 10;
constexpr size_t kTailBytes = 64 << 10;

}  // namespace

void Rope::Append(std::string_view bytes) {
  if (tail_.size() + bytes.size() > kTailBytes) {
    Seal();
    tail_.reserve(kTailBytes);
  }
  tail_.append(bytes);
  size_ += bytes.size();
}

void Rope::Append(const Blob& blob) {
  if (blob.size() < kSmallestSharedBlob) {
    blob.ForEachBlock([&](size_t, std::string_view block) { Append(block); });
    return;
  }
  Seal();
  pieces_.push_back(blob);
  size_ += blob.size();
}

void Rope::Append(const Rope& rope) {
  for (const Blob& piece : rope.Pieces()) Append(piece);
}

void Rope::Seal() {
  if (!tail_.empty()) pieces_.emplace_back(std::exchange(tail_, {}));
}

std::vector<Blob> Rope::Pieces() const {
  std::vector<Blob> pieces = pieces_;
  pieces.emplace_back(tail_);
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
