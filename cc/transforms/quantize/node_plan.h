// Which nodes quantize_nodes can convert, and which of them belong together.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cc/transforms/quantize/calibration.h"
#include "cc/transforms/quantize/eight_bit_ops.h"
#include "cc/transforms/quantize/max_error.h"

namespace graph_transforms {

// What must be known about a node from the float graph.
struct PlannedNode {
  int id;
  const EightBitOp* op = nullptr;  // Null for a fake quantization, which is always converted.
  std::optional<int64_t> concat_axis = {};
  std::optional<int> rank_if_empty_fails = {};
  size_t layer = 0;
};

struct NodePlan {
  std::vector<PlannedNode> nodes;  // Sources first.
  // A convolution or MatMul with the nodes after it, up to the next. In its careful form, only the first is converted.
  std::vector<Layer> layers;
  std::optional<Calibration> calibration;
};

NodePlan PlanNodes(TransformFuncContext& context, Rewriter& rw);

// The nodes to convert when the layers have these forms.
NodeMap<bool> ChooseNodes(const Graph& graph, const NodePlan& plan, const std::vector<Form>& forms);

}  // namespace graph_transforms
