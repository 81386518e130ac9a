#include "cc/graph/pool.h"

#include <algorithm>

#include "cc/graph/proto.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {

using google::protobuf::Arena;

std::string_view Pool::Save(std::string_view text) {
  if (text.empty()) return {};
  char* const copy = Arena::CreateArray<char>(&arena_, text.size());
  return {copy, text.copy(copy, text.size())};
}

Op& Pool::FindOrAddOp(std::string_view name) {
  if (const auto found = ops_.find(name); found != ops_.end()) return *found->second;
  Op* op = Arena::Create<Op>(&arena_, Save(name));
  ops_.emplace(op->name(), op);
  return *op;
}

bool Pool::MayUseAnyOp(absl::Span<const std::string_view> names) const {
  return std::any_of(names.begin(), names.end(), [&](std::string_view name) { return MayUseOp(name); });
}

const OpDef& Pool::DeclareOp(std::string_view encoded_op_def) {
  OpDef& def = *Arena::Create<OpDef>(&arena_);
  ParseInto(def, encoded_op_def);
  FindOrAddOp(def.name()).declared_ = &def;
  return def;
}

std::string_view Pool::GetDevice(std::string_view name) {
  if (const auto found = devices_.find(name); found != devices_.end()) return *found;
  return *devices_.insert(Save(name)).first;
}

const Attr& Pool::GetAttr(std::string_view encoded_entry) {
  if (const auto found = attrs_.find(encoded_entry); found != attrs_.end()) return *found->second;
  const std::string_view entry = Save(encoded_entry);
  AttrValue* value = Arena::Create<AttrValue>(&arena_);
  const Attr* attr = Arena::Create<Attr>(
      &arena_, Attr{wire::Find(entry, wire::kMapKey), value, wire::Find(entry, wire::kMapValue), entry});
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

std::pair<const Attr*, std::string_view> Pool::GetAttrAndContent(std::string_view entry) {
  if (wire::Find(entry, wire::kMapKey) != kValueAttr) return {&GetAttr(entry), {}};
  const std::string_view whole = wire::Find(entry, wire::kMapValue),
                         tensor = wire::Find(whole, AttrValue::kTensorFieldNumber);
  const bool tensor_alone = whole.size() == wire::FieldSize(AttrValue::kTensorFieldNumber, tensor.size());
  if (tensor.empty() || !tensor_alone) return {&GetAttr(entry), {}};

  // Step over the content of the tensor, and leave the rest to the generated parser.
  std::string_view content;
  std::string header;
  wire::Reader reader(tensor);
  for (wire::Field field; reader.Next(field);) {
    if (field.Is(tensorflow::TensorProto::kTensorContentFieldNumber)) {
      content = field.payload;
    } else {
      header.append(field.whole);
    }
  }
  std::string value;
  wire::AppendField(value, AttrValue::kTensorFieldNumber, header);
  return {&GetAttr(kValueAttr, value), content};
}

}  // namespace graph_transforms
