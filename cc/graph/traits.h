#pragma once

#include <optional>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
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

// Attributes in the order of their keys.
using AttrList = absl::InlinedVector<const Attr*, 8>;

// Adds the attribute, or replaces the one with its key.
void PutAttr(AttrList& attrs, const Attr& attr);

// What a node is likely to have in common with many others. Its parts come from one pool, so they compare by address.
struct Traits {
  const Op* op;
  std::string_view device;
  absl::Span<const Attr* const> attrs;

  bool operator==(const Traits& other) const {
    return op == other.op && device.data() == other.device.data() && attrs == other.attrs;
  }
  template <typename H>
  friend H AbslHashValue(H state, const Traits& traits) {
    return H::combine(std::move(state), traits.op, static_cast<const void*>(traits.device.data()), traits.attrs);
  }
};

}  // namespace graph_transforms
