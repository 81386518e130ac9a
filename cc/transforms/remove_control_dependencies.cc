#include "cc/graph/order.h"
#include "cc/passes/prune.h"
#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

void RemoveControlDependencies(TransformFuncContext&, Rewriter& rw) {
  // An initialiser that we made consists of control edges.
  NodeMap<bool> initializes = Ancestors(rw.graph().interface().Nodes(Interface::kInitializers));
  RemoveControlEdges(rw, [&](Node&, Node& reader) { return !initializes[reader]; });
  for (const Node& node : rw.graph()) {
    if (!node.controls().empty() && !initializes[node])
      rw.Decline(node, "a control edge holds it in its loop or branch");
  }
}

REGISTER_GRAPH_TRANSFORM("remove_control_dependencies", RemoveControlDependencies)
    .Help("Removes control edges, except those that hold a node in its v1 loop or branch.");

}  // namespace
}  // namespace graph_transforms
