// The ops that apply a tensor of weights, and how they lay it out.
#pragma once

#include <optional>

#include "cc/graph/graph.h"
#include "cc/rewrite/op_kinds.h"

namespace graph_transforms {

inline constexpr int kWeightsSlot = 1;

// The output channels run over `axes` axes of the weights, starting at `axis`.
struct WeightLayout {
  int rank;
  int axis;
  int axes = 1;
};

inline OpNames LayerOps() {
  return {"Conv2D", "DepthwiseConv2dNative", "Conv2DBackpropInput", "Conv3D", "Conv3DBackpropInputV2", "MatMul"};
}

inline std::optional<WeightLayout> WeightLayoutOf(const Node& layer) {
  if (layer.Is("Conv2D")) return WeightLayout{4, 3};
  if (layer.Is("DepthwiseConv2dNative")) return WeightLayout{4, 2, 2};
  if (layer.Is("Conv2DBackpropInput")) return WeightLayout{4, 2};
  if (layer.Is("Conv3D")) return WeightLayout{5, 4};
  if (layer.Is("Conv3DBackpropInputV2")) return WeightLayout{5, 3};
  if (layer.Is("MatMul")) return WeightLayout{2, layer.attr("transpose_b").b() ? 0 : 1};
  return std::nullopt;
}

// Whether every entry of a list attribute, such as `dilations`, is 1.
inline bool AllOnes(const AttrValue& list) {
  return std::all_of(list.list().i().begin(), list.list().i().end(), [](int64_t value) { return value == 1; });
}

}  // namespace graph_transforms
