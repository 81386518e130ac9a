// Ways to make an image larger.
#include <algorithm>
#include <cmath>

#include "cc/rewrite/layers.h"
#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

// Whether nearest-neighbour resizing, which computes its indices in float, repeats each element exactly so often.
bool ResizeRepeats(int64_t size, int64_t times) {
  constexpr int64_t kLargestImage = 1 << 16;
  if (size <= 0 || times <= 0 || size > kLargestImage / times) return false;
  const float scale = size / static_cast<float>(size * times);
  for (int64_t index = 0; index < size * times; ++index) {
    if (static_cast<int64_t>(std::floor(index * scale)) != index / times) return false;
  }
  return true;
}

// Reshape(Tile(ExpandDims(x))), which repeats each row or column  =>  ResizeNearestNeighbor(x)
void ResizeInsteadOfTile(Node& node, Rewriter& rw) {
  Output x, expanded;
  std::vector<int64_t> times;
  const auto is_expanded = m::Both(m::Op(IsReshaping, m::Any(&x)), m::Any(&expanded));
  if (!Match(node, m::Op("Reshape", m::Once(m::Op("Tile", is_expanded, m::Ints(&times))))) || times.size() != 5) return;
  const Dims from = rw.shapes().Symbolic(x).value_or(Dims());
  const int axis = times[2] > 1 ? 1 : 2;
  if (from.size() != 4 || std::count(times.begin(), times.end(), 1) != 4 ||
      node.attr("T").type() != tensorflow::DT_FLOAT)
    return;
  if (times[axis + 1] == 1 || !ResizeRepeats(from[axis], times[axis + 1]) || !ResizeRepeats(from[3 - axis], 1) ||
      from[3] <= 0)
    return;
  Dims wide = from, to = from;
  wide.insert(wide.begin() + axis + 1, 1);
  to[axis] *= times[axis + 1];
  if (rw.shapes().Symbolic(expanded) != wide || rw.shapes().Symbolic(node) != to) return;

  // The rows may have been repeated just before.
  Node* earlier = nullptr;
  if (MatchOperand(x, m::Once(m::As(&earlier, m::Op("ResizeNearestNeighbor")))) &&
      !earlier->attr("align_corners").b() && !earlier->attr("half_pixel_centers").b()) {
    const Dims start = rw.shapes().Of(earlier->input(0)).value_or(Dims());
    if (start.size() == 4 && start[axis] == from[axis]) x = earlier->input(0);
  }
  Builder build(rw, node);
  rw.Replace(node, build.Op("ResizeNearestNeighbor", {x, build.Ints({to[1], to[2]})}));
}

// If so, one more Conv2D adds no limit to the model. It gives up, with false, on a long search.
bool ComesFromConvolution(Output tensor) {
  constexpr size_t kMostSearched = 256;
  std::vector<Node*> queue = {tensor.node};
  for (size_t i = 0; i < queue.size() && i < kMostSearched; ++i) {
    if (queue[i]->Is("Conv2D")) return true;
    for (const Output& input : queue[i]->inputs()) {
      if (!std::count(queue.begin(), queue.end(), input.node)) queue.push_back(input.node);
    }
  }
  return false;
}

// A transposed convolution whose windows do not overlap  =>  DepthToSpace(a 1x1 convolution)
template <Rule::Target kTarget>
void ShuffleInsteadOfTransposing(Node& node, Rewriter& rw) {
  const Output sizes = node.input(0), weights = node.input(kWeightsSlot), x = node.input(2);
  const Dims filter = ConstantOf(weights).value_or(Tensor::Scalar(0)).dims();
  if (filter.size() != 4 || !IsPrivateConstant(weights, node)) return;
  const int64_t block = filter[0];
  const auto& strides = node.attr("strides").list().i();
  if (block < 2 || filter[1] != block || Dims(strides.begin(), strides.end()) != Dims{1, block, block, 1} ||
      node.attr("data_format").s() != "NHWC" || node.attr("padding").s() == "EXPLICIT" ||
      !AllOnes(node.attr("dilations")) || node.attr("T").type() != tensorflow::DT_FLOAT || ElementCount(filter) <= 0) {
    return;
  }
  Shapes& shapes = rw.shapes();
  const Dims from = shapes.Symbolic(x).value_or(Dims());
  const std::vector<int64_t> to = ConstBehind(sizes) ? ConstantInts(sizes) : shapes.PartialValue(sizes);
  if (from.size() != 4 || to.size() != 4 || to[3] != filter[2] || to[1] != shapes.symbols().Product({from[1], block}) ||
      to[2] != shapes.symbols().Product({from[2], block})) {
    return rw.Decline(node, "its result is not known to be exactly ", block, " times the size of its input");
  }
  // Converters have one op for it if its shape is constant. OpenCV, which lacks DepthToSpace, also knows the way that
  // Keras computes the shape from an image of any size.
  if (kTarget == Rule::kPortable && (ConstBehind(sizes) || from[1] < 0 || from[2] < 0)) return;
  if (from[0] < 0 && !ComesFromConvolution(x)) {
    return rw.Decline(node, "the batch may be empty, and with oneDNN a Conv2D gives the wrong shape for that");
  }
  Builder build(rw, node);
  Node& pointwise = build.Reshape(build.Transpose(weights, {3, 0, 1, 2}), {1, 1, filter[3], block * block * filter[2]});
  Node& conv = build.Op("Conv2D", {x, pointwise}).SetInts("strides", {1, 1, 1, 1}).SetString("padding", "VALID");
  rw.Replace(node, build.Op("DepthToSpace", {conv}).SetInt("block_size", block));
}

// BiasAdd(DepthToSpace(conv))  =>  DepthToSpace(BiasAdd(conv)), and likewise Relu, so that they fuse with the layer
void FinishLayerBeforeShuffling(Node& node, Rewriter& rw) {
  Node* shuffle = nullptr;
  const auto layer = m::Once(m::OneOf(m::Op("Conv2D"), m::Op("BiasAdd", m::Op("Conv2D"))));
  if (!MatchOperand(node.input(0), m::Once(m::As(&shuffle, m::Op("DepthToSpace", layer))))) return;
  if (shuffle->attr("data_format").s() != "NHWC") return;
  std::vector<Output> inputs = {shuffle->input(0)};
  Builder build(rw, node);
  if (node.Is("BiasAdd")) {
    const std::optional<Tensor> bias = ConstantOf(node.input(1));
    const int64_t block = shuffle->attr("block_size").i();
    if (!bias || bias->rank() != 1 || !IsFloat(bias->dtype()) || node.attr("data_format").s() != "NHWC" || block < 2 ||
        block > 64)
      return;
    std::string repeated;
    for (int64_t i = 0; i < block * block; ++i) repeated += bias->bytes().ToString();
    inputs.push_back(build.Const({bias->dtype(), {bias->size() * block * block}, Blob(std::move(repeated))}));
  }
  rw.Replace(node, build.Copy(*shuffle, {build.Copy(node, inputs)}));
}

}  // namespace

Rules UpsamplingRules() {
  return {
      {"resize_instead_of_tile",
       {"Reshape"},
       "Replaces upsampling by Tile and Reshape with ResizeNearestNeighbor.",
       ResizeInsteadOfTile},
      {"shuffle_instead_of_transposing",
       {"Conv2DBackpropInput"},
       "Replaces a transposed convolution whose stride is its size by a 1x1 convolution and DepthToSpace, where only "
       "the batch size is free.",
       ShuffleInsteadOfTransposing<Rule::kPortable>,
       Rule::kLast},
      {"shuffle_with_any_shape",
       {"Conv2DBackpropInput"},
       "The same whichever sizes are free.",
       ShuffleInsteadOfTransposing<Rule::kTensorFlow>,
       Rule::kLast,
       Rule::kTensorFlow},
      {"finish_layer_before_shuffling",
       {"BiasAdd", "Relu", "Relu6"},
       "Moves a bias or ReLU from after DepthToSpace to its convolution.",
       FinishLayerBeforeShuffling,
       Rule::kLast},
  };
}

}  // namespace graph_transforms
