#include "cc/pipeline/registry.h"
#include "cc/rewrite/worklist.h"
#include "cc/rules/layer_folding.h"

namespace graph_transforms {
namespace {

void FoldBatchNorms(TransformFuncContext&, Rewriter& rw) { ApplyRules(rw, {LayerFoldingRule(Foldable::kArithmetic)}); }

void FoldOldBatchNorms(TransformFuncContext&, Rewriter& rw) {
  const bool has_any = rw.graph().pool().MayUseAnyOp(
      {"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", "BatchNormWithGlobalNormalization"});
  if (has_any) ApplyRules(rw, {LayerFoldingRule(Foldable::kBatchNorms)});
}

REGISTER_GRAPH_TRANSFORM("fold_batch_norms", FoldBatchNorms)
    .Help(
        "Folds per-channel Mul, RealDiv, Add, Sub and BiasAdd with constants into the weights of the convolution or "
        "MatMul before them, and at most one BiasAdd. Run fold_constants first.")
    .MakesNamesWith({"/biasadd", "_bn_"});

REGISTER_GRAPH_TRANSFORM("fold_old_batch_norms", FoldOldBatchNorms)
    .Help(
        "Folds FusedBatchNorm, its V2 and V3, and BatchNormWithGlobalNormalization into the weights of the convolution "
        "or MatMul before them, and one BiasAdd.")
    .MakesNamesWith({"/biasadd", "_bn_"});

}  // namespace
}  // namespace graph_transforms
