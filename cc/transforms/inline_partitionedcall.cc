#include "cc/passes/inlining.h"
#include "cc/pipeline/registry.h"
#include "cc/rewrite/worklist.h"

namespace graph_transforms {
namespace {

void InlinePartitionedCall(TransformFuncContext&, Rewriter& rw) {
  InlineAllCalls(rw);
  ApplyRules(rw, {LstmInliningRule()});
}

REGISTER_GRAPH_TRANSFORM("inline_partitionedcall", InlinePartitionedCall)
    .Help(
        "Replaces each function call, nested and stateful ones too, by the function's body, keeping the order of side "
        "effects. Body node `n` is named `<call>/n`.")
    .MakesNamesWith({"/"});

}  // namespace
}  // namespace graph_transforms
