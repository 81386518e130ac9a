#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cc/graph/blob.h"

namespace graph_transforms {

// An encoded message in pieces, so that its weights go straight from where they are to where they are wanted.
class Rope {
 public:
  void Append(std::string_view bytes);
  void Append(const Blob& blob);
  void Append(const Rope& rope);

  size_t size() const { return size_; }
  std::vector<Blob> Pieces() const;
  void CopyTo(char* out) const;
  std::string ToString() const;

 private:
  void Seal();

  std::vector<Blob> pieces_;
  std::string tail_;
  size_t size_ = 0;
};

}  // namespace graph_transforms
