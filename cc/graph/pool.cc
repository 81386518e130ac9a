#include "cc/graph/pool.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <mutex>

#include "cc/graph/proto.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {
namespace {

using namespace std::string_view_literals;

constexpr std::pair<std::string_view, std::string_view> kStandardOps[] = {
#include "cc/graph/op_table.inc"
};

const OpDef* FindStandardOp(std::string_view name) {
  static std::once_flag once[std::size(kStandardOps)];
  static const OpDef* parsed[std::size(kStandardOps)];
  const auto* found = std::lower_bound(std::begin(kStandardOps), std::end(kStandardOps), std::pair(name, ""sv));
  if (found == std::end(kStandardOps) || found->first != name) return nullptr;
  const size_t index = found - kStandardOps;
  std::call_once(once[index], [&] { parsed[index] = new OpDef(Parse<OpDef>(found->second)); });
  return parsed[index];
}

const OpDef* FindCustomOp(std::string_view name) {
  const OpDef* def = nullptr;
  return tensorflow::OpRegistry::Global()->LookUpOpDef(std::string(name), &def).ok() ? def : nullptr;
}

class HugePages : public std::pmr::memory_resource {
  void* do_allocate(size_t size, size_t alignment) override {
    void* memory = std::pmr::new_delete_resource()->allocate(size, alignment);
    PreferHugePages(memory, size);
    return memory;
  }
  void do_deallocate(void* memory, size_t size, size_t alignment) override {
    std::pmr::new_delete_resource()->deallocate(memory, size, alignment);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

std::pmr::memory_resource* HugePageResource() {
  static auto* resource = new HugePages;
  return resource;
}

template <typename T>
T* New(Arena& arena, T value) {
  return new (arena.allocate(sizeof(T), alignof(T))) T(value);
}

}  // namespace

const OpDef* Op::def() const {
  if (!def_) {
    const OpDef* standard = FindStandardOp(name_);
    def_ = standard ? standard : FindCustomOp(name_);
  }
  return *def_;
}

bool Op::is_standard() const { return FindStandardOp(name_); }

Arena::Arena() : monotonic_buffer_resource(HugePageResource()) {}

std::string_view Pool::Save(std::string_view text) {
  if (text.empty()) return {};
  void* copy = std::memcpy(arena_.allocate(text.size(), 1), text.data(), text.size());
  return {static_cast<const char*>(copy), text.size()};
}

Op& Pool::FindOrAddOp(std::string_view name) {
  if (const auto found = ops_.find(name); found != ops_.end()) return *found->second;
  Op* op = New(arena_, Op(Save(name)));
  ops_.emplace(op->name(), op);
  return *op;
}

const Op& Pool::GetOp(std::string_view name) { return FindOrAddOp(name); }

const OpDef& Pool::DeclareOp(std::string_view encoded_op_def) {
  OpDef& def = *google::protobuf::Arena::Create<OpDef>(&protos_);
  ParseInto(def, encoded_op_def);
  FindOrAddOp(def.name()).declared_ = &def;
  return def;
}

const Attr& Pool::GetAttr(std::string_view encoded_entry) {
  if (const auto found = attrs_.find(encoded_entry); found != attrs_.end()) return *found->second;
  const std::string_view entry = Save(encoded_entry);
  AttrValue* value = google::protobuf::Arena::Create<AttrValue>(&protos_);
  const Attr* attr =
      New(arena_, Attr{wire::Find(entry, wire::kMapKey), value, wire::Find(entry, wire::kMapValue), entry});
  ParseInto(*value, attr->encoded_value);
  may_use_colocation_ |= attr->key == kColocationAttr;
  attrs_.emplace(entry, attr);
  return *attr;
}

const Attr& Pool::GetAttr(std::string_view key, std::string_view encoded_value) {
  scratch_.clear();
  wire::AppendField(scratch_, wire::kMapKey, key);
  wire::AppendField(scratch_, wire::kMapValue, encoded_value);
  return GetAttr(scratch_);
}

}  // namespace graph_transforms
