// Blob: the bytes of a tensor, shared instead of copied. It is either a view of existing memory, such as a mapped file,
// or a formula over another blob.
//
// A formula is computed a block at a time as it is read, so scaling weights costs nothing until they are written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace graph_transforms {

// Shared, immutable bytes. Offsets and sizes passed to a blob must be multiples of its element size.
class Blob {
 public:
  static constexpr size_t kBlockBytes = 32 << 10;

  // Where a blob's bytes come from: memory, a file or a formula.
  class Source {
   public:
    virtual ~Source() = default;
    // Returns the bytes in place if they exist, or else computes them into `scratch`.
    virtual const char* Read(size_t offset, size_t size, char* scratch) const = 0;
    virtual const char* memory() const { return nullptr; }
    virtual void Evict() const {}
    virtual int formula_depth() const { return 0; }
  };

  // Turns `count` elements at `in`, of which the first has index `first`, into as many at `out`.
  using Formula = std::function<void(size_t first, size_t count, const char* in, char* out)>;

  Blob() = default;
  Blob(std::shared_ptr<const Source> source, size_t size) : source_(std::move(source)), size_(size) {}
  explicit Blob(std::string bytes);
  // `owner` keeps the bytes alive; with none, the caller does.
  static Blob View(std::string_view bytes, std::shared_ptr<const void> owner = nullptr);
  // `start`, and then its last element over and over up to `size` bytes.
  static Blob Padded(std::string start, size_t element_size, size_t size);

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  bool is_view() const { return source_ && source_->memory(); }
  // These two need is_view(). `part` must lie within view().
  std::string_view view() const { return {source_ ? source_->memory() + offset_ : "", size_}; }
  Blob Slice(std::string_view part) const { return Slice(part.data() - view().data(), part.size()); }

  Blob Slice(size_t offset, size_t size) const;
  // A blob whose elements are computed from this one's each time that they are read.
  Blob Map(size_t in_element_size, size_t out_element_size, Formula formula) const;

  void ForEachBlock(absl::FunctionRef<void(size_t offset, std::string_view block)> visit) const;
  void CopyTo(char* out) const;
  std::string ToString() const;
  // Hints that the bytes will not be read again soon, so that a mapped file can release its pages.
  void Evict() const {
    if (source_) source_->Evict();
  }
  uint64_t Fingerprint() const;
  bool operator==(const Blob& other) const;

 private:
  std::shared_ptr<const Source> source_;
  size_t offset_ = 0;
  size_t size_ = 0;
};

// A buffer that is filled through `bytes`. The parts already filled can be shared as slices of `blob`.
struct Page {
  Page() = default;
  explicit Page(size_t size);

  char* bytes = nullptr;
  Blob blob;
};

// Asks for huge pages for memory that is about to be filled: page faults would otherwise cost more than the filling.
void PreferHugePages(void* memory, size_t size);

}  // namespace graph_transforms
