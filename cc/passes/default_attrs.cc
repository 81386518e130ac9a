#include "cc/passes/default_attrs.h"

#include "cc/graph/proto.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {

void AddDefaultAttrs(Graph& graph) {
  absl::flat_hash_map<const Op*, std::vector<const Attr*>> defaults;
  for (Node& node : graph) {
    const auto [entry, added] = defaults.try_emplace(&node.op_info());
    if (const OpDef* def = added ? node.op_info().def() : nullptr) {
      for (const OpDef::AttrDef& attr : def->attr()) {
        if (attr.has_default_value())
          entry->second.push_back(&graph.pool().GetAttr(attr.name(), Serialize(attr.default_value())));
      }
    }
    AttrList missing;
    for (const Attr* attr : entry->second) {
      if (!node.FindAttr(attr->key)) missing.push_back(attr);
    }
    node.SetAttrs(missing);
  }
}

}  // namespace graph_transforms
