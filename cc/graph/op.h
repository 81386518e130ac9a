// Op types and node attributes. The Pool (pool.h) keeps one copy of each, which nodes share.
#pragma once

#include <optional>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "tensorflow/core/framework/attr_value.pb.h"

namespace tensorflow {
class OpDef;
}

namespace graph_transforms {

using tensorflow::AttrValue;
using tensorflow::OpDef;

inline constexpr std::string_view kColocationAttr = "_class";
inline constexpr std::string_view kOutputShapesAttr = "_output_shapes";
inline constexpr std::string_view kValueAttr = "value";

// One entry of a node's attribute map, both parsed and encoded.
struct Attr {
  std::string_view key;
  const AttrValue* value;
  std::string_view encoded_value;
  std::string_view encoded_entry;  // With its key.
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

// Attributes in the order of their keys.
using AttrList = absl::InlinedVector<const Attr*, 4>;

// Adds the attribute, or replaces the one with its key.
void PutAttr(AttrList& attrs, const Attr& attr);

// How ops that do not come with TensorFlow are found. The runtime sets it, as it owns the registry of loaded ops.
extern const OpDef* (*find_custom_op)(std::string_view name);

}  // namespace graph_transforms
