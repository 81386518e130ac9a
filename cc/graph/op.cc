#include "cc/graph/op.h"

#include <algorithm>
#include <iterator>
#include <mutex>

#include "cc/graph/proto.h"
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

}  // namespace

const OpDef* (*find_custom_op)(std::string_view name) = nullptr;

const OpDef* Op::def() const {
  if (!def_) {
    const OpDef* standard = FindStandardOp(name_);
    def_ = standard || !find_custom_op ? standard : find_custom_op(name_);
  }
  return *def_;
}

bool Op::is_standard() const { return FindStandardOp(name_); }

void PutAttr(AttrList& attrs, const Attr& attr) {
  const auto place = std::partition_point(attrs.begin(), attrs.end(), [&](const Attr* a) { return a->key < attr.key; });
  if (place == attrs.end()) {
    attrs.push_back(&attr);
  } else if ((*place)->key == attr.key) {
    *place = &attr;
  } else {
    attrs.insert(place, &attr);
  }
}

}  // namespace graph_transforms
