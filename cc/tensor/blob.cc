#include "cc/tensor/blob.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/hash/hash.h"

namespace graph_transforms {
namespace {

// Each level of a formula takes a block of stack.
constexpr int kDeepestFormula = 8;
// A formula's bookkeeping outweighs a result this small.
constexpr size_t kSmallestFormulaBytes = 512;

class Memory : public Blob::Source {
 public:
  Memory(const char* bytes, std::shared_ptr<const void> owner) : bytes_(bytes), owner_(std::move(owner)) {}
  const char* Read(size_t offset, size_t, char*) const override { return bytes_ + offset; }
  const char* memory() const override { return bytes_; }

 private:
  const char* bytes_;
  std::shared_ptr<const void> owner_;
};

class Computed : public Blob::Source {
 public:
  using Fill = std::function<void(size_t offset, size_t size, char* out)>;

  Computed(int depth, Fill fill) : depth_(depth), fill_(std::move(fill)) {}
  const char* Read(size_t offset, size_t size, char* scratch) const override {
    fill_(offset, size, scratch);
    return scratch;
  }
  int formula_depth() const override { return depth_; }

 private:
  int depth_;
  Fill fill_;
};

}  // namespace

Blob::Blob(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  *this = View(*owner, owner);
}

Blob Blob::View(std::string_view bytes, std::shared_ptr<const void> owner) {
  return {std::make_shared<Memory>(bytes.data(), std::move(owner)), bytes.size()};
}

Blob Blob::Padded(std::string start, size_t element_size, size_t size) {
  if (start.size() == size) return Blob(std::move(start));
  auto fill = [start = std::move(start), element_size](size_t offset, size_t size, char* out) {
    const size_t last = start.size() - element_size;
    const size_t given = start.copy(out, size, std::min(offset, last));
    for (size_t done = given, period = element_size; done < size; done += period, period *= 2) {
      std::memcpy(out + done, out + done - period, std::min(period, size - done));
    }
  };
  return {std::make_shared<Computed>(1, std::move(fill)), size};
}

Blob Blob::Slice(size_t offset, size_t size) const {
  Blob part = *this;
  part.offset_ += offset;
  part.size_ = size;
  return part;
}

Blob Blob::Map(size_t in_size, size_t out_size, Formula formula) const {
  if (empty()) return {};
  auto fill = [from = *this, in_size, out_size, formula = std::move(formula)](size_t offset, size_t size, char* out) {
    const size_t first = offset / out_size;
    from.Slice(first * in_size, size / out_size * in_size).ForEachBlock([&](size_t at, std::string_view block) {
      formula(first + at / in_size, block.size() / in_size, block.data(), out + at / in_size * out_size);
    });
  };
  const int depth = source_->formula_depth() + 1;
  const Blob result(std::make_shared<Computed>(depth, std::move(fill)), size_ / in_size * out_size);
  return depth < kDeepestFormula && result.size() >= kSmallestFormulaBytes ? result : Blob(result.ToString());
}

void Blob::ForEachBlock(absl::FunctionRef<void(size_t, std::string_view)> visit) const {
  alignas(64) char scratch[kBlockBytes];
  for (size_t offset = 0; offset < size_; offset += kBlockBytes) {
    const size_t size = std::min(kBlockBytes, size_ - offset);
    visit(offset, {source_->Read(offset_ + offset, size, scratch), size});
  }
}

void Blob::CopyTo(char* out) const {
  constexpr size_t kStride = 1 << 20;  // Lets a mapped file release pages as the copy goes.
  for (size_t offset = 0; offset < size_; offset += kStride) {
    const size_t size = std::min(kStride, size_ - offset);
    const char* bytes = source_->Read(offset_ + offset, size, out + offset);
    if (bytes != out + offset) std::memcpy(out + offset, bytes, size);
  }
}

std::string Blob::ToString() const {
  std::string bytes(size_, '\0');
  CopyTo(bytes.data());
  return bytes;
}

uint64_t Blob::Fingerprint() const {
  uint64_t hash = size_;
  ForEachBlock([&](size_t, std::string_view block) { hash = absl::HashOf(hash, block); });
  return hash;
}

bool Blob::operator==(const Blob& other) const {
  if (size_ != other.size_) return false;
  if (source_ == other.source_ && offset_ == other.offset_) return true;
  alignas(64) char mine[kBlockBytes], theirs[kBlockBytes];
  for (size_t offset = 0; offset < size_; offset += kBlockBytes) {
    const size_t size = std::min(kBlockBytes, size_ - offset);
    const char* bytes = source_->Read(offset_ + offset, size, mine);
    if (std::memcmp(bytes, other.source_->Read(other.offset_ + offset, size, theirs), size) != 0) return false;
  }
  return true;
}

Page::Page(size_t size) : bytes(new char[size]), blob(Blob::View({bytes, size}, std::shared_ptr<char[]>(bytes))) {}

void PreferHugePages(void* memory, size_t size) {
  constexpr size_t kHugePage = 2 << 20;
  if (size < kHugePage) return;
  const size_t skipped = -reinterpret_cast<uintptr_t>(memory) % getpagesize();
  madvise(static_cast<char*>(memory) + skipped, size - skipped, MADV_HUGEPAGE);
}

}  // namespace graph_transforms
