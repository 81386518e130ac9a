#include <algorithm>

#include "cc/graph/graph.h"
#include "cc/graph/node.h"
#include "cc/graph/proto.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {

using tensorflow::TensorProto;
using tensorflow::TensorShapeProto;

void Node::SetTraits(const Traits& traits) {
  graph_->CountEdit();
  traits_ = &graph_->pool().GetTraits(traits);
}

void Node::SetDevice(std::string_view device) {
  if (device != traits_->device) SetTraits({traits_->op, graph_->pool().GetDevice(device), traits_->attrs});
}

void Node::SetOp(std::string_view op) { SetTraits({&graph_->pool().GetOp(op), traits_->device, traits_->attrs}); }

void Node::ResetOp(std::string_view op) {
  AttrList kept;
  if (const Attr* colocation = FindAttr(kColocationAttr)) kept.push_back(colocation);
  SetTraits({&graph_->pool().GetOp(op), traits_->device, kept});
  SetContent({});
}

std::string_view Node::other_fields() const {
  return rare_ ? graph_->pool().texts()[rare_->other_fields] : std::string_view();
}

void Node::SetOtherFields(std::string_view fields) {
  if (rare_ || !fields.empty()) rare().other_fields = graph_->pool().texts().Add(fields);
}

Blob Node::content() const {
  if (small_content_ != Texts::kEmpty) return graph_->pool().texts().Share(small_content_);
  return rare_ ? rare_->large_content : Blob();
}

void Node::SetContent(const Blob& content, size_t largest_packed) {
  const bool large = content.size() > largest_packed;
  small_content_ = large ? Texts::kEmpty : graph_->pool().texts().Add(content);
  if (large || rare_) rare().large_content = large ? content : Blob();
}

void Node::CopyContent(const Node& from) {
  small_content_ = from.small_content_;
  if (rare_ || from.rare_) rare().large_content = from.rare_ ? from.rare_->large_content : Blob();
}

const Attr* Node::FindAttr(std::string_view key) const {
  const auto found = std::find_if(attrs().begin(), attrs().end(), [&](const Attr* attr) { return attr->key == key; });
  return found == attrs().end() ? nullptr : *found;
}

const AttrValue& Node::attr(std::string_view key) const {
  if (const Attr* own = FindAttr(key)) return *own->value;
  if (const OpDef* def = op_info().signature()) {
    for (const OpDef::AttrDef& declared : def->attr()) {
      if (declared.name() == key) return declared.default_value();
    }
  }
  return AttrValue::default_instance();
}

AttrValue Node::CopyAttrWithContent(const Attr& attr) const {
  AttrValue value = *attr.value;
  if (attr.key == kValueAttr && !content().empty()) value.mutable_tensor()->set_tensor_content(content().ToString());
  return value;
}

Node& Node::SetAttrs(absl::Span<const Attr* const> attrs) {
  if (attrs.empty()) return *this;
  AttrList all(traits_->attrs.begin(), traits_->attrs.end());
  for (const Attr* attr : attrs) {
    PutAttr(all, *attr);
    if (attr->key == kValueAttr) SetContent({});
  }
  SetTraits({traits_->op, traits_->device, all});
  return *this;
}

Node& Node::SetAttr(std::string_view key, const AttrValue& value) {
  std::string entry;
  wire::AppendField(entry, wire::kMapKey, key);
  wire::AppendField(entry, wire::kMapValue, Serialize(value));
  const Blob source(std::move(entry));
  const auto [attr, content] = graph_->pool().GetAttrAndContent(source.view());
  SetAttr(*attr);
  if (!content.empty()) SetContent(source.Slice(content));
  return *this;
}

const Attr& Node::ScalarAttr(std::string_view key, int field, uint64_t value) const {
  std::string encoded;
  wire::AppendNumber(encoded, field, value);
  return graph_->pool().GetAttr(key, encoded);
}

Node& Node::SetType(std::string_view key, DataType dtype) {
  return SetAttr(ScalarAttr(key, AttrValue::kTypeFieldNumber, dtype));
}

Node& Node::SetInt(std::string_view key, int64_t value) {
  return SetAttr(ScalarAttr(key, AttrValue::kIFieldNumber, value));
}

Node& Node::SetBool(std::string_view key, bool value) {
  return SetAttr(ScalarAttr(key, AttrValue::kBFieldNumber, value));
}

Node& Node::SetString(std::string_view key, std::string_view value) {
  std::string encoded;
  wire::AppendField(encoded, AttrValue::kSFieldNumber, value);
  return SetAttr(graph_->pool().GetAttr(key, encoded));
}

Node& Node::SetTypes(std::string_view key, absl::Span<const DataType> dtypes) {
  std::string packed, list, encoded;
  for (DataType dtype : dtypes) wire::AppendVarint(packed, dtype);
  if (!packed.empty()) wire::AppendField(list, AttrValue::ListValue::kTypeFieldNumber, packed);
  wire::AppendField(encoded, AttrValue::kListFieldNumber, list);
  return SetAttr(graph_->pool().GetAttr(key, encoded));
}

Node& Node::SetShape(std::string_view key, const PartialShape& shape) {
  AttrValue value;
  graph_transforms::SetShape(*value.mutable_shape(), shape);
  return SetAttr(key, value);
}

Node& Node::CopyAttr(const Node& from, std::string_view key) {
  const Attr* own = from.FindAttr(key);
  if (!own) {
    const AttrValue& fallback = from.attr(key);
    return fallback.value_case() == AttrValue::VALUE_NOT_SET ? *this : SetAttr(key, fallback);
  }
  SetAttr(*own);
  if (key == kValueAttr) CopyContent(from);
  return *this;
}

void Node::CopyAllAttrs(const Node& from) {
  SetTraits({traits_->op, traits_->device, from.traits_->attrs});
  CopyContent(from);
}

void Node::RemoveAttr(std::string_view key) {
  const Attr* attr = FindAttr(key);
  if (!attr) return;
  AttrList kept;
  std::remove_copy(attrs().begin(), attrs().end(), std::back_inserter(kept), attr);
  SetTraits({traits_->op, traits_->device, kept});
  if (key == kValueAttr) SetContent({});
}

std::optional<Tensor> Node::value() const {
  if (!Is("Const")) return std::nullopt;
  const TensorProto& proto = attr(kValueAttr).tensor();
  if (proto.dtype() != attr("dtype").type()) return std::nullopt;
  return Tensor::Decode(proto, proto.tensor_content().empty() ? content() : Blob(std::string(proto.tensor_content())));
}

void Node::SetValue(const Tensor& value) {
  std::string shape, header, encoded;
  for (int64_t size : value.dims()) {
    std::string dim;
    if (size != 0) wire::AppendNumber(dim, TensorShapeProto::Dim::kSizeFieldNumber, size);
    wire::AppendField(shape, TensorShapeProto::kDimFieldNumber, dim);
  }
  wire::AppendNumber(header, TensorProto::kDtypeFieldNumber, value.dtype());
  wire::AppendField(header, TensorProto::kTensorShapeFieldNumber, shape);
  for (const std::string& text : value.strings()) wire::AppendField(header, TensorProto::kStringValFieldNumber, text);
  wire::AppendField(encoded, AttrValue::kTensorFieldNumber, header);
  SetAttrs(
      {&ScalarAttr("dtype", AttrValue::kTypeFieldNumber, value.dtype()), &graph_->pool().GetAttr(kValueAttr, encoded)});
  SetContent(value.bytes());
}

size_t Node::stored_bytes() const {
  const Attr* header = FindAttr(kValueAttr);
  return header ? header->encoded_value.size() + content().size() : 0;
}

}  // namespace graph_transforms
