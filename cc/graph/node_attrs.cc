#include <algorithm>

#include "cc/graph/graph.h"
#include "cc/graph/node.h"
#include "cc/graph/proto.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {

using tensorflow::TensorProto;
using tensorflow::TensorShapeProto;

void Node::SetDevice(std::string_view device) {
  if (device == device_) return;
  graph_->NoteChange(*this);
  device_ = graph_->pool().GetDevice(device);
}

void Node::SetOp(std::string_view op) {
  graph_->NoteChange(*this);
  op_ = &graph_->pool().GetOp(op);
}

void Node::ResetOp(std::string_view op) {
  SetOp(op);
  const Attr* colocation = FindAttr(kColocationAttr);
  attrs_ = colocation ? AttrList{colocation} : AttrList();
  content_ = {};
}

void Node::SetOtherFields(std::string_view fields) { other_fields_ = graph_->pool().Save(fields); }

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
  graph_->NoteChange(*this);
  for (const Attr* attr : attrs) {
    PutAttr(attrs_, *attr);
    if (attr->key == kValueAttr) content_ = {};
  }
  return *this;
}

Node& Node::SetAttr(std::string_view key, const AttrValue& value) {
  std::string entry;
  wire::AppendField(entry, wire::kMapKey, key);
  wire::AppendField(entry, wire::kMapValue, Serialize(value));
  const Blob source(std::move(entry));
  const auto [attr, content] = graph_->pool().GetAttrAndContent(source.view());
  SetAttr(*attr);
  if (!content.empty()) content_ = source.Slice(content);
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

Node& Node::SetInts(std::string_view key, absl::Span<const int64_t> values) {
  AttrValue value;
  value.mutable_list()->mutable_i()->Add(values.begin(), values.end());
  return SetAttr(key, value);
}

Node& Node::SetFloat(std::string_view key, float number) {
  AttrValue value;
  value.set_f(number);
  return SetAttr(key, value);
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
  if (key == kValueAttr) content_ = from.content_;
  return *this;
}

void Node::CopyAllAttrs(const Node& from) {
  graph_->NoteChange(*this);
  attrs_ = from.attrs_;
  content_ = from.content_;
}

void Node::RemoveAttr(std::string_view key) {
  const Attr* attr = FindAttr(key);
  if (!attr) return;
  graph_->NoteChange(*this);
  attrs_.erase(std::find(attrs_.begin(), attrs_.end(), attr));
  if (key == kValueAttr) content_ = {};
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
  content_ = value.bytes();
}

size_t Node::stored_bytes() const {
  const Attr* header = FindAttr(kValueAttr);
  return header ? header->encoded_value.size() + content().size() : 0;
}

}  // namespace graph_transforms
