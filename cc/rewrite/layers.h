// Layers: the convolutions and matrix products that take weights, and where the channels are in those weights.
#pragma once

#include <optional>

#include "cc/graph/graph.h"
#include "cc/rewrite/op_kinds.h"

namespace graph_transforms {

inline constexpr int kWeightsSlot = 1;

// Where the channels are in a layer's weights.
struct WeightLayout {
  int rank;
  int axis;  // The output channels run over `axes` axes, starting at this one.
  int axes = 1;
  int input_axis = -1;  // -1 where the layer's first input is not its data.
};

inline OpNames LayerOps() {
  return {"Conv2D", "DepthwiseConv2dNative", "Conv2DBackpropInput", "Conv3D", "Conv3DBackpropInputV2",
          "MatMul", "BatchMatMulV2"};
}

inline std::optional<WeightLayout> WeightLayoutOf(const Node& layer) {
  if (layer.Is("Conv2D")) return WeightLayout{4, 3, 1, 2};
  if (layer.Is("DepthwiseConv2dNative")) return WeightLayout{4, 2, 2, 2};
  if (layer.Is("Conv2DBackpropInput")) return WeightLayout{4, 2, 1, -1};
  if (layer.Is("Conv3D")) return WeightLayout{5, 4, 1, 3};
  if (layer.Is("Conv3DBackpropInputV2")) return WeightLayout{5, 3, 1, -1};
  if (!layer.IsAnyOf({"MatMul", "BatchMatMulV2"})) return std::nullopt;
  return layer.attr(TransposeFlag(layer, kWeightsSlot)).b() ? WeightLayout{2, 0, 1, 1} : WeightLayout{2, 1, 1, 0};
}

// Whether every entry of a list attribute, such as `dilations`, is 1.
inline bool AllOnes(const AttrValue& list) {
  return std::all_of(list.list().i().begin(), list.list().i().end(), [](int64_t value) { return value == 1; });
}

}  // namespace graph_transforms
