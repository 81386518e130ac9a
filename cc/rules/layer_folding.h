#pragma once

#include "cc/rewrite/rule.h"

namespace graph_transforms {

enum class Foldable {
  kArithmetic,  // Mul, Add and their relatives.
  kBatchNorms,  // Batch norm ops, with any arithmetic that comes before them.
  kBoth,
};

// What to do about weights that others read too.
enum class SharedWeights {
  kCopy,
  kKeepOne,  // Fold only if every reader scales them alike, so that the file does not grow.
};

// Folds per-channel scales and offsets that follow a convolution or MatMul into its weights and one BiasAdd.
Rule LayerFoldingRule(Foldable what, SharedWeights shared_weights = SharedWeights::kCopy);

}  // namespace graph_transforms
