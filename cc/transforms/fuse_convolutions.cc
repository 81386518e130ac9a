#include "cc/pipeline/registry.h"
#include "cc/rewrite/layers.h"
#include "cc/rewrite/worklist.h"
#include "cc/rules/convolutions.h"

namespace graph_transforms {
namespace {

struct Pattern {
  Node* resize = nullptr;  // Either may be absent.
  Node* pad = nullptr;
  Node* conv = nullptr;
};

// The fused kernels refuse to work on rows and patches that outgrow their fixed buffers.
bool FitsBuffers(const Node& conv, Shapes& shapes) {
  constexpr double kBufferBytes = 8 << 20;
  const Dims input = *shapes.Of(conv.input(0)), filter = *shapes.Of(conv.input(kWeightsSlot));
  const double row_width = std::max<double>(input[2], 1) + filter[1];
  return filter[0] * row_width * filter[2] * ElementSize(conv.attr("T").type()) <= kBufferBytes;
}

std::optional<std::string_view> WhyNotFused(const Pattern& match, Shapes& shapes) {
  const auto [resize, pad, conv] = match;
  if ((pad && !IsPrivateTo(*pad, *conv)) || (resize && !IsPrivateTo(*resize, pad ? *pad : *conv))) {
    return "the resized or padded tensor is still needed";
  }
  const DataType dtype = conv->attr("T").type();
  if (!IsFloat(dtype) || dtype == tensorflow::DT_BFLOAT16 || (resize && resize->attr("T").type() != dtype)) {
    return "the fused op does not take its input's type";
  }
  if (resize && resize->attr("half_pixel_centers").b()) return "the fused op has no half_pixel_centers";
  if (pad) {
    const std::vector<int64_t> sizes = ConstantInts(pad->input(1));
    if (pad->attr("Tpaddings").type() != tensorflow::DT_INT32) return "the fused op takes only int32 paddings";
    if (sizes.size() != 8 || sizes[0] || sizes[1] || sizes[6] || sizes[7])
      return "it may pad more than height and width";
  }
  if (const std::optional<std::string_view> why = WhyNotPlainConvolution(*conv, shapes)) return why;
  if (shapes.Of(conv->input(0))->front() != 1) {
    return "TensorFlow's fused kernel gets every image after the first wrong, and the batch size is not known to be 1";
  }
  if (!FitsBuffers(*conv, shapes)) return "it is too large for the fused kernel";
  return std::nullopt;
}

void Fuse(Rewriter& rw, const Pattern& match) {
  const auto [resize, pad, conv] = match;
  std::vector<Output> inputs = resize ? resize->CopyInputs() : std::vector{pad->input(0)};
  const Tensor no_padding = Tensor::OfInts(tensorflow::DT_INT32, {4, 2}, std::vector<int64_t>(8));
  inputs.push_back(pad ? pad->input(1)
                       : rw.AddConst(*resize, absl::StrCat(conv->name(), "_dummy_paddings"), no_padding));
  inputs.push_back(conv->input(kWeightsSlot));

  std::vector<const Attr*> kept;
  for (const char* key : {"T", "strides", "padding"}) {
    if (const Attr* attr = conv->FindAttr(key)) kept.push_back(attr);
  }
  rw.Become(*conv, resize ? "FusedResizeAndPadConv2D" : "FusedPadConv2D", inputs).SetAttrs(kept);
  conv->SetString("mode", pad ? pad->attr("mode").s() : "REFLECT");
  if (resize) conv->SetBool("resize_align_corners", resize->attr("align_corners").b());
  for (Node* fused : {pad, resize}) {
    if (fused) rw.InheritControls(*conv, *fused);
  }
}

// Matches a node even if it is listed, so that WhyNotFused can say so.
template <typename... Operands>
auto Step(Node** node, std::string_view op, Operands... operands) {
  return [=](Output found, bool) { return found.port == 0 && Match(*found, m::As(node, m::Op(op, operands...))); };
}

// Fuses each Conv2D whose input fits the pattern, which fills in `match`.
template <typename Input>
void FuseWhere(Rewriter& rw, std::string_view first_op, Pattern& match, Input input) {
  if (!rw.graph().pool().MayUseOp(first_op)) return;
  const auto fuse = [&](Node& conv, Rewriter&) {
    if (!Match(conv, m::As(&match.conv, m::Op("Conv2D", input)))) return;
    if (const std::optional<std::string_view> why = WhyNotFused(match, rw.shapes())) return rw.Decline(conv, *why);
    Fuse(rw, match);
  };
  ApplyRules(rw, {{"fuse_into_convolution", {"Conv2D"}, "", fuse}});
}

void FuseResizePadAndConv(TransformFuncContext&, Rewriter& rw) {
  Pattern match;
  FuseWhere(rw, "MirrorPad", match, Step(&match.pad, "MirrorPad", Step(&match.resize, "ResizeBilinear")));
}

void FuseResizeAndConv(TransformFuncContext&, Rewriter& rw) {
  Pattern match;
  FuseWhere(rw, "ResizeBilinear", match, Step(&match.resize, "ResizeBilinear"));
}

void FusePadAndConv(TransformFuncContext&, Rewriter& rw) {
  Pattern match;
  FuseWhere(rw, "MirrorPad", match, Step(&match.pad, "MirrorPad"));
}

REGISTER_GRAPH_TRANSFORM("fuse_resize_pad_and_conv", FuseResizePadAndConv)
    .Help(
        "Replaces ResizeBilinear, MirrorPad and Conv2D by one FusedResizeAndPadConv2D, where the batch size is known "
        "to be 1.");
REGISTER_GRAPH_TRANSFORM("fuse_resize_and_conv", FuseResizeAndConv)
    .Help("Replaces ResizeBilinear and Conv2D by one FusedResizeAndPadConv2D, where the batch size is known to be 1.")
    .MakesNamesWith({"_dummy_paddings"});
REGISTER_GRAPH_TRANSFORM("fuse_pad_and_conv", FusePadAndConv)
    .Help("Replaces MirrorPad and Conv2D by one FusedPadConv2D, where the batch size is known to be 1.");

}  // namespace
}  // namespace graph_transforms
