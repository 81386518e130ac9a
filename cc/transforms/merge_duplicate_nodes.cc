#include "cc/passes/duplicates.h"
#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

void MergeDuplicateNodes(TransformFuncContext&, Rewriter& rw) { MergeDuplicates(rw); }

REGISTER_GRAPH_TRANSFORM("merge_duplicate_nodes", MergeDuplicateNodes)
    .Help(
        "Merges nodes that have the same op, device, attributes and inputs. Stateful ops, placeholders and listed "
        "nodes are never merged.");

}  // namespace
}  // namespace graph_transforms
