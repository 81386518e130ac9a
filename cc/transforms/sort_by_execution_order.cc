#include "cc/graph/order.h"
#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

void SortByExecutionOrder(TransformFuncContext&, Rewriter& rw) { rw.graph().Reorder(ExecutionOrder(rw.graph())); }

REGISTER_GRAPH_TRANSFORM("sort_by_execution_order", SortByExecutionOrder)
    .Help("Orders the nodes so that each comes after its inputs, for runtimes that execute a graph in file order.");

}  // namespace
}  // namespace graph_transforms
