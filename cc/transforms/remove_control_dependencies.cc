#include "cc/passes/prune.h"
#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

void RemoveControlDependencies(TransformFuncContext&, Rewriter& rw) {
  RemoveControlEdges(rw, [](Node&) { return true; });
  for (const Node& node : rw.graph()) {
    if (!node.controls().empty()) rw.Decline(node, "a control edge holds it in its loop or branch");
  }
}

REGISTER_GRAPH_TRANSFORM("remove_control_dependencies", RemoveControlDependencies)
    .Help("Removes control edges, except those that hold a node in its v1 loop or branch.");

}  // namespace
}  // namespace graph_transforms
