// What the nodes of a graph share. A graph has few distinct op types and attributes, so each is parsed and stored
// once, and nodes hold pointers that are cheap to copy, compare and write back.
#pragma once

#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cc/graph/blob.h"
#include "tensorflow/core/framework/attr_value.pb.h"

namespace tensorflow {
class OpDef;
}

namespace graph_transforms {

using tensorflow::AttrValue;
using tensorflow::OpDef;

struct Attr {
  std::string_view key;
  const AttrValue* value;
  std::string_view encoded_value;
  std::string_view encoded_entry;  // Of a node's attribute map.
};

class Op {
 public:
  explicit Op(std::string_view name) : name_(name) {}

  std::string_view name() const { return name_; }
  // TensorFlow's definition; null for library functions and for custom ops that are not loaded.
  const OpDef* def() const;
  // Whether it comes with TensorFlow.
  bool is_standard() const;
  // The definition, or else the one that came with the model.
  const OpDef* signature() const { return def() ? def() : declared_; }

 private:
  friend class Pool;

  std::string_view name_;
  mutable std::optional<const OpDef*> def_;
  const OpDef* declared_ = nullptr;
};

// Memory that is handed out piece by piece and freed all at once.
class Arena : public std::pmr::monotonic_buffer_resource {
 public:
  Arena();
};

// Everything that a pool returns lives as long as the pool.
class Pool {
 public:
  void KeepAlive(Blob source) { sources_.push_back(std::move(source)); }
  std::string_view Save(std::string_view text);

  const Op& GetOp(std::string_view name);
  const OpDef& DeclareOp(std::string_view encoded_op_def);

  const Attr& GetAttr(std::string_view encoded_entry);
  const Attr& GetAttr(std::string_view key, std::string_view encoded_value);

  // False only if no node has ever had this op type or attribute, which lets whole passes be skipped.
  bool MayUseOp(std::string_view name) const { return ops_.contains(name); }
  bool MayUseColocation() const { return may_use_colocation_; }

 private:
  Op& FindOrAddOp(std::string_view name);

  std::vector<Blob> sources_;
  Arena arena_;
  google::protobuf::Arena protos_;
  absl::flat_hash_map<std::string_view, Op*> ops_;
  absl::flat_hash_map<std::string_view, const Attr*> attrs_;
  std::string scratch_;
  bool may_use_colocation_ = false;
};

inline constexpr std::string_view kColocationAttr = "_class";
inline constexpr std::string_view kOutputShapesAttr = "_output_shapes";
inline constexpr std::string_view kValueAttr = "value";

}  // namespace graph_transforms
