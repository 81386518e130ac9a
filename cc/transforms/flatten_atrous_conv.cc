#include "cc/pipeline/registry.h"
#include "cc/rewrite/layers.h"
#include "cc/rewrite/worklist.h"

namespace graph_transforms {
namespace {

// Moves tap (i, j) to (i * block[0], j * block[1]), with zeros between.
Tensor Dilate(const Tensor& filter, const Dims& dims, const std::vector<int64_t>& block) {
  const size_t tap_bytes = dims[2] * dims[3] * ElementSize(filter.dtype());
  std::string bytes(dims[0] * dims[1] * tap_bytes, '\0');
  for (int64_t i = 0, tap = 0; i < filter.dims()[0]; ++i) {
    for (int64_t j = 0; j < filter.dims()[1]; ++j, ++tap) {
      filter.bytes()
          .Slice(tap * tap_bytes, tap_bytes)
          .CopyTo(&bytes[(i * block[0] * dims[1] + j * block[1]) * tap_bytes]);
    }
  }
  return {filter.dtype(), dims, Blob(std::move(bytes))};
}

bool AreSmall(const std::vector<int64_t>& values, size_t count, int64_t least) {
  return values.size() == count &&
         std::all_of(values.begin(), values.end(), [&](int64_t v) { return v >= least && v < 1 << 20; });
}

// BatchToSpaceND(conv(SpaceToBatchND(x), w))  =>  conv(x, w with holes)
void Flatten(Node& to_space, Rewriter& rw) {
  Node& conv = *to_space.input(0);
  if (!conv.IsAnyOf({"Conv2D", "DepthwiseConv2dNative"}) || !conv.input(0)->Is("SpaceToBatchND")) return;
  Node& to_batch = *conv.input(0);
  const auto decline = [&](std::string_view why) { rw.Decline(to_space, why); };
  if (!IsPrivateTo(conv, to_space) || !IsPrivateTo(to_batch, conv))
    return decline("a result inside the pattern is still needed");
  const std::string& inner_padding = conv.attr("padding").s();
  if (conv.attr("data_format").s() != "NHWC" || !AllOnes(conv.attr("strides")) || !AllOnes(conv.attr("dilations")) ||
      inner_padding == "EXPLICIT") {
    return decline("its convolution is strided, dilated, explicitly padded or not NHWC");
  }
  const std::optional<Tensor> filter = ConstantOf(conv.input(kWeightsSlot));
  const std::vector<int64_t> block = ConstantInts(to_batch.input(1));
  const std::vector<int64_t> pads = ConstantInts(to_batch.input(2)), crops = ConstantInts(to_space.input(2));
  if (!filter || !IsFloat(filter->dtype()) || filter->rank() != 4 || filter->size() == 0 || !AreSmall(block, 2, 1) ||
      block != ConstantInts(to_space.input(1)) || !AreSmall(pads, 4, 0) || !AreSmall(crops, 4, 0)) {
    return decline("its filter, block shape, paddings and crops are not all constants; run fold_constants first");
  }

  Dims dims = filter->dims();
  bool valid = true, same = true;
  for (int axis : {0, 1}) {
    const int64_t reach = dims[axis] - 1, inner = inner_padding == "SAME" ? reach : 0;
    const int64_t before = pads[2 * axis] - crops[2 * axis] + inner / 2 * block[axis];
    const int64_t after = pads[2 * axis + 1] - crops[2 * axis + 1] + (inner - inner / 2) * block[axis];
    dims[axis] = reach * block[axis] + 1;
    valid &= before == 0 && after == 0;
    same &= before == (dims[axis] - 1) / 2 && before + after == dims[axis] - 1;
  }
  if (!valid && !same) return decline("its paddings and crops amount to neither VALID nor SAME padding");
  const int64_t bytes = ElementCount({ElementCount(dims), static_cast<int64_t>(ElementSize(filter->dtype()))});
  if (bytes < 0 || bytes > Tensor::kLargestExpansion) return decline("the flattened filter would be too large");

  rw.SetConstantInput(conv, kWeightsSlot, Dilate(*filter, dims, block));
  Node& flat = Builder(rw, to_space).Copy(conv, {to_batch.input(0), conv.input(kWeightsSlot)});
  for (const Node* node : {&to_batch, &to_space}) {
    for (int slot : {1, 2}) rw.InheritConstantControls(flat, node->input(slot));
  }
  rw.Replace(to_space, flat.SetString("padding", same ? "SAME" : "VALID"));
}

void FlattenAtrousConv(TransformFuncContext&, Rewriter& rw) {
  ApplyRules(rw, {{"flatten_atrous_conv", {"BatchToSpaceND"}, "", Flatten}});
}

REGISTER_GRAPH_TRANSFORM("flatten_atrous_conv", FlattenAtrousConv)
    .Help("Replaces SpaceToBatchND, a convolution and BatchToSpaceND by one convolution whose filter has holes.");

}  // namespace
}  // namespace graph_transforms
