// Pool: the op types, devices and attributes that a graph's nodes share. Few are distinct, so each is parsed and stored
// once, and nodes hold pointers that are cheap to copy and compare.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "cc/graph/op.h"

namespace graph_transforms {

// Everything that a pool returns lives as long as the pool.
class Pool {
 public:
  // A copy of the text.
  std::string_view Save(std::string_view text);

  const Op& GetOp(std::string_view name) { return FindOrAddOp(name); }
  const OpDef& DeclareOp(std::string_view encoded_op_def);
  std::string_view GetDevice(std::string_view name);

  const Attr& GetAttr(std::string_view encoded_entry);
  const Attr& GetAttr(std::string_view key, std::string_view encoded_value);
  // Leaves out the tensor_content of a tensor under "value", and returns where in the entry that is.
  std::pair<const Attr*, std::string_view> GetAttrAndContent(std::string_view encoded_entry);

  // False only if no node has ever had this op type or attribute, which lets whole passes be skipped.
  bool MayUseOp(std::string_view name) const { return ops_.contains(name); }
  bool MayUseAnyOp(absl::Span<const std::string_view> names) const;
  bool MayUseColocation() const { return may_use_colocation_; }

 private:
  Op& FindOrAddOp(std::string_view name);

  google::protobuf::Arena arena_;
  absl::flat_hash_map<std::string_view, Op*> ops_;
  absl::flat_hash_map<std::string_view, const Attr*> attrs_;
  absl::flat_hash_set<std::string_view> devices_;
  std::string scratch_;
  bool may_use_colocation_ = false;
};

}  // namespace graph_transforms
