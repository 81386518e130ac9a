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
  graph_->CountEdit();
  device_ = graph_->pool().Save(device);
}

void Node::SetOp(std::string_view op) {
  graph_->CountEdit();
  op_ = &graph_->pool().GetOp(op);
}

void Node::SetOtherFields(std::string_view fields) { other_fields_ = graph_->pool().Save(fields); }

const Attr* Node::FindAttr(std::string_view key) const {
  const auto found = std::find_if(attrs_.begin(), attrs_.end(), [&](const Attr* attr) { return attr->key == key; });
  return found == attrs_.end() ? nullptr : *found;
}

const AttrValue& Node::attr(std::string_view key) const {
  if (const Attr* own = FindAttr(key)) return *own->value;
  if (const OpDef* def = op_->signature()) {
    for (const OpDef::AttrDef& declared : def->attr()) {
      if (declared.name() == key) return declared.default_value();
    }
  }
  return AttrValue::default_instance();
}

AttrValue Node::CopyAttrWithContent(const Attr& attr) const {
  AttrValue value = *attr.value;
  if (attr.key == kValueAttr && !content_.empty()) value.mutable_tensor()->set_tensor_content(content_.ToString());
  return value;
}

Node& Node::SetAttr(const Attr& attr) {
  graph_->CountEdit();
  if (attr.key == kValueAttr) content_ = {};
  const auto place =
      std::partition_point(attrs_.begin(), attrs_.end(), [&](const Attr* a) { return a->key < attr.key; });
  if (place == attrs_.end()) {
    attrs_.push_back(&attr);
  } else if ((*place)->key == attr.key) {
    *place = &attr;
  } else {
    attrs_.insert(place, &attr);
  }
  return *this;
}

Node& Node::SetAttr(std::string_view key, const AttrValue& value) {
  std::string entry;
  wire::AppendField(entry, wire::kMapKey, key);
  wire::AppendField(entry, wire::kMapValue, Serialize(value));
  const Blob source(std::move(entry));
  return SetEncodedAttr(source.view(), source);
}

Node& Node::SetEncodedAttr(std::string_view entry, const Blob& source) {
  Pool& pool = graph_->pool();
  if (wire::Find(entry, wire::kMapKey) != kValueAttr) return SetAttr(pool.GetAttr(entry));
  // Step over the content of the tensor, and leave the rest to the generated parser.
  const std::string_view whole = wire::Find(entry, wire::kMapValue),
                         tensor = wire::Find(whole, AttrValue::kTensorFieldNumber);
  const bool tensor_alone = whole.size() == wire::FieldSize(AttrValue::kTensorFieldNumber, tensor.size());
  if (tensor.empty() || !tensor_alone) return SetAttr(pool.GetAttr(entry));
  std::string_view content;
  std::string header, value;
  wire::Reader reader(tensor);
  for (wire::Field field; reader.Next(field);) {
    if (field.Is(TensorProto::kTensorContentFieldNumber)) {
      content = field.payload;
    } else {
      header.append(field.whole);
    }
  }
  wire::AppendField(value, AttrValue::kTensorFieldNumber, header);
  SetAttr(pool.GetAttr(kValueAttr, value));
  if (!content.empty()) content_ = source.Slice(content);
  return *this;
}

Node& Node::SetScalarAttr(std::string_view key, int field, uint64_t value) {
  std::string encoded;
  wire::AppendNumber(encoded, field, value);
  return SetAttr(graph_->pool().GetAttr(key, encoded));
}

Node& Node::SetType(std::string_view key, DataType dtype) {
  return SetScalarAttr(key, AttrValue::kTypeFieldNumber, dtype);
}

Node& Node::SetInt(std::string_view key, int64_t value) { return SetScalarAttr(key, AttrValue::kIFieldNumber, value); }

Node& Node::SetBool(std::string_view key, bool value) { return SetScalarAttr(key, AttrValue::kBFieldNumber, value); }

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
  graph_->CountEdit();
  attrs_ = from.attrs_;
  content_ = from.content_;
}

void Node::RemoveAttr(std::string_view key) {
  const Attr* attr = FindAttr(key);
  if (!attr) return;
  graph_->CountEdit();
  attrs_.erase(std::find(attrs_.begin(), attrs_.end(), attr));
  if (key == kValueAttr) content_ = {};
}

std::optional<Tensor> Node::value() const {
  if (!Is("Const")) return std::nullopt;
  const TensorProto& proto = attr(kValueAttr).tensor();
  if (proto.dtype() != attr("dtype").type()) return std::nullopt;
  return Tensor::Decode(proto, proto.tensor_content().empty() ? content_ : Blob(std::string(proto.tensor_content())));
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
  SetType("dtype", value.dtype());
  SetAttr(graph_->pool().GetAttr(kValueAttr, encoded));
  content_ = value.bytes();
}

size_t Node::stored_bytes() const {
  const Attr* header = FindAttr(kValueAttr);
  return header ? header->encoded_value.size() + content_.size() : 0;
}

}  // namespace graph_transforms
