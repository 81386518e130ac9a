// Rope: a sequence of bytes held in pieces, so that a graph can be encoded without copying its weights.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/tensor/blob.h"

namespace graph_transforms {

// Append the parts in order, then copy the whole out, or have it streamed.
class Rope {
 public:
  Rope() = default;
  // A streaming rope: it passes each finished piece to `drain` and keeps none. Call Flush at the end.
  explicit Rope(std::function<void(const Blob&)> drain) : drain_(std::move(drain)) {}
  // Move-only, because a copy would write into the same page.
  Rope(Rope&&) = default;
  Rope& operator=(Rope&&) = default;

  // Adds `size` bytes, which the caller must fill in at once.
  char* Extend(size_t size);
  void Append(std::string_view bytes) { bytes.copy(Extend(bytes.size()), bytes.size()); }
  void Append(const Blob& blob);
  void Append(const Rope& rope);
  void Flush();

  size_t size() const { return size_; }
  void CopyTo(char* out) const;
  std::string ToString() const;

 private:
  void Push(Blob piece);
  std::vector<Blob> Pieces() const;

  std::function<void(const Blob&)> drain_;
  std::vector<Blob> pieces_;
  // Small parts are gathered in a page. Its bytes from `flushed_` to `filled_` are not yet among the pieces.
  Page page_;
  size_t flushed_ = 0, filled_ = 0;
  size_t size_ = 0;
};

}  // namespace graph_transforms
