#pragma once

#include "cc/graph/rewriter.h"

namespace graph_transforms {

enum class Foldable {
  kArithmetic,  // Mul, Add and their relatives.
  kBatchNorms,  // Batch norm ops, with any arithmetic that comes before them.
  kBoth,
};

// Folds per-channel scales and offsets that follow a convolution or MatMul into its weights and one BiasAdd.
// Scaling weights that others read takes a copy of them; without `copy_shared_weights` such a fold is declined.
// Returns whether any was.
bool FoldIntoLayers(Rewriter& rw, Foldable what, bool copy_shared_weights = true);

}  // namespace graph_transforms
