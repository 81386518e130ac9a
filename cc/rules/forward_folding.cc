// Folds a scale or shift by channel into the layers after it: an input's normalisation, a batch norm after a ReLU, or
// the learned part of a layer norm.
#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "cc/rewrite/layers.h"
#include "cc/rules/channel_chain.h"
#include "cc/rules/rules.h"
#include "cc/tensor/element_types.h"
#include "cc/tensor/weights.h"

namespace graph_transforms {
namespace {

using Values = std::vector<double>;

constexpr int64_t kMostChannels = 1 << 20;

// Whether an offset can be divided by these without leaving the range of a float.
bool Divides(const Values& scale) {
  return std::all_of(scale.begin(), scale.end(), [](double value) { return std::abs(value) >= 1e-9; });
}

Values Divided(const Values& offset, const Values& scale) {
  Values result;
  for (size_t i = 0; i < scale.size(); ++i) result.push_back(offset[i % offset.size()] / scale[i]);
  return result;
}

// Whether both operands of a Mul are elementwise functions of one tensor, as in GELU and hard-swish. Kernels and
// converters fuse those only with their constants in place.
bool IsActivation(const Node& mul) {
  const auto sources = [](Output tensor) {
    constexpr size_t kLongest = 16;
    std::vector<Node*> found = {tensor.node};
    for (size_t i = 0; i < found.size() && i < kLongest; ++i) {
      if (!IsUnary(*found[i]) && !IsBinary(*found[i])) continue;
      for (const Output& input : found[i]->inputs()) {
        if (!input->Is("Const")) found.push_back(input.node);
      }
    }
    return found;
  };
  const std::vector<Node*> a = sources(mul.input(0)), b = sources(mul.input(1));
  return std::find_first_of(a.begin(), a.end(), b.begin(), b.end()) != a.end();
}

// The nodes between the arithmetic and its layers, and what it amounts to at each of those.
class Spread {
 public:
  struct Arrival {
    Node* node;
    Values values;  // One for each of its input channels.
  };

  Spread(Rewriter& rw, bool shifts) : rw_(rw), shifts_(shifts) {}

  // False unless every reader leads to a layer. With no values it only looks at the ops, which needs no shapes.
  bool Follow(Node& node, const Values& values) {
    constexpr int kMostNodes = 32;
    if (node.listed() || node.uses().size() > kMostNodes || ++visited_ > kMostNodes) return false;
    for (const Use& use : node.uses()) {
      if (use.is_control() || IsMeasuring(*use.reader)) continue;
      if (use.port != 0 || use.reader->fed() || !Enter(*use.reader, use.slot, values)) return false;
    }
    return true;
  }

  std::vector<Arrival> layers;
  std::vector<Arrival> offsets;  // Additions of a constant that a scale is moved past.

 private:
  bool Enter(Node& node, int slot, Values values) {
    if (absl::StartsWith(node.attr("data_format").s(), "NC")) return false;
    if (WeightLayoutOf(node) && slot == 0) return Arrive(node, std::move(values));
    const bool positive = std::all_of(values.begin(), values.end(), [](double value) { return value > 0; });
    if (node.Is("ConcatV2")) return (values.empty() || Widen(node, slot, values)) && Follow(node, values);
    if (node.Is("Mul") || IsAdd(node) || node.Is("BiasAdd"))
      return !shifts_ && PassArithmetic(node, slot, values) && Follow(node, values);
    if (slot != 0) return false;
    if (node.IsAnyOf({"Relu", "LeakyRelu"})) return !shifts_ && positive && Follow(node, values);
    if (node.Is("MaxPool")) return (shifts_ || positive) && KeepsChannels(node, values) && Follow(node, values);
    if (node.Is("Pad")) return !shifts_ && KeepsChannels(node, values) && Follow(node, values);
    if (node.IsAnyOf({"AvgPool", "Mean", "ResizeNearestNeighbor", "ResizeBilinear"}))
      return KeepsChannels(node, values) && Follow(node, values);
    return IsReshaping(node) && (values.empty() || Repeat(node, values)) && Follow(node, values);
  }

  int64_t DepthOf(Output tensor) {
    const Dims dims = rw_.shapes().Of(tensor).value_or(Dims());
    return dims.empty() ? -1 : dims.back();
  }

  bool KeepsChannels(Node& node, const Values& values) {
    if (values.empty()) return true;
    if (node.Is("Mean")) {
      const std::vector<int64_t> axes = ConstantInts(node.input(1));
      const auto is_last = [&](int64_t axis) { return axis == -1 || axis == rw_.shapes().RankOf(node.input(0)) - 1; };
      if (axes.empty() || std::any_of(axes.begin(), axes.end(), is_last)) return false;
    }
    return DepthOf(node) == static_cast<int64_t>(values.size());
  }

  // Flattening puts the channels of several positions in one row.
  bool Repeat(Node& reshape, Values& values) {
    const int64_t depth = DepthOf(reshape), count = values.size();
    if (depth <= 0 || depth % count != 0) return false;
    for (int64_t i = count; i < depth; ++i) values.push_back(+values[i - count]);
    return true;
  }

  bool Widen(Node& concat, int slot, Values& values) {
    const int last = concat.input_count() - 1;
    const std::vector<int64_t> axis = ConstantInts(concat.input(last));
    if (axis.size() != 1 || (axis[0] != -1 && axis[0] != rw_.shapes().RankOf(concat) - 1)) return false;
    Values all;
    for (int part = 0; part < last; ++part) {
      const int64_t depth = DepthOf(concat.input(part));
      if (depth < 0 || depth > kMostChannels || (part == slot && depth != static_cast<int64_t>(values.size())))
        return false;
      for (int64_t i = 0; i < depth; ++i) all.push_back(part == slot ? values[i] : shifts_ ? 0 : 1);
    }
    values = std::move(all);
    return true;
  }

  bool PassArithmetic(Node& node, int slot, const Values& values) {
    const Output other = node.input(1 - slot);
    if (node.Is("Mul")) return !IsActivation(node) && KeepsChannels(node, values);
    const std::optional<Tensor> offset = ConstantOf(other);
    if (!offset || offset->size() == 0 || (node.Is("BiasAdd") && slot == 1)) return false;
    if (values.empty()) return true;
    const bool by_channel = offset->size() == 1 || (offset->rank() > 0 && offset->size() == offset->dims().back());
    if (!by_channel || !KeepsChannels(node, values) || !Divides(values)) return false;
    offsets.push_back({&node, values});
    return true;
  }

  bool Arrive(Node& layer, Values values) {
    const Output weights = layer.input(kWeightsSlot);
    const std::optional<Tensor> value = ConstantOf(weights);
    const WeightLayout layout = *WeightLayoutOf(layer);
    if (!value || value->dtype() != tensorflow::DT_FLOAT || value->rank() != layout.rank || value->size() == 0 ||
        layout.input_axis < 0)
      return false;
    if (layer.attr(TransposeFlag(layer, 0)).b() || (!shifts_ && !IsPrivateConstant(weights, layer))) return false;
    // Padding is added after the shift, so the edges would get less of it.
    const bool pads = layer.FindAttr("padding") && layer.attr("padding").s() != "VALID" &&
                      (layer.attr("padding").s() != "SAME" ||
                       ElementCount(absl::MakeConstSpan(value->dims()).first(layout.rank - 2)) > 1);
    const auto is_it = [&](const Arrival& arrival) { return arrival.node == &layer; };
    if ((shifts_ && pads) || std::any_of(layers.begin(), layers.end(), is_it)) return false;
    if (!values.empty() && value->dims()[layout.input_axis] != static_cast<int64_t>(values.size())) return false;
    layers.push_back({&layer, std::move(values)});
    return true;
  }

  Rewriter& rw_;
  const bool shifts_;
  int visited_ = 0;
};

// What the layer gives for an input that is `shift` everywhere. Nothing if that is a sum of large terms, as with an
// input whose mean is far larger than its spread: the layer would then lose the precision that the shift preserves.
std::optional<Tensor> ResponseTo(const Node& layer, const Values& shift) {
  constexpr double kLargestTerms = 32;
  const Tensor weights = *ConstantOf(layer.input(kWeightsSlot));
  const WeightLayout layout = *WeightLayoutOf(layer);
  const Channels in = Channels::Along(weights.dims(), layout.input_axis),
                 out = Channels::Along(weights.dims(), layout.axis, layout.axes);
  Values sums(out.count), squares(out.count);
  int64_t channel = 0, left = out.stride;
  ScaleChannels(weights, in, shift).bytes().ForEachBlock([&](size_t, std::string_view block) {
    for (size_t i = 0; i < block.size() / sizeof(float); ++i) {
      const double term = Load<float>(block.data(), i);
      sums[channel] += term;
      squares[channel] += term * term;
      if (--left > 0) continue;
      left = out.stride;
      if (++channel == out.count) channel = 0;
    }
  });
  if (!std::all_of(squares.begin(), squares.end(), [](double sum) { return sum <= kLargestTerms * kLargestTerms; }))
    return std::nullopt;
  return Tensor::OfFloats(weights.dtype(), {out.count}, sums);
}

// layer(x + b)  =>  layer(x) + layer(b)
bool FoldShift(Node& node, const Values& shift, Rewriter& rw) {
  Spread spread(rw, /*shifts=*/true);
  if (!spread.Follow(node, shift) || spread.layers.empty()) return false;
  std::vector<Tensor> responses;
  int without_bias = 0;
  for (const auto& [layer, values] : spread.layers) {
    const std::optional<Use> use = layer->SoleDataUse();
    without_bias += !use || !use->reader->Is("BiasAdd") || layer->listed();
    const std::optional<Tensor> response = ResponseTo(*layer, values);
    if (!response)
      return rw.Decline(node, "its shift is too large to be folded into '", layer->name(),
                        "' without losing precision"),
             false;
    responses.push_back(*response);
  }
  if (without_bias > 1) return false;
  for (size_t i = 0; i < responses.size(); ++i) {
    Node& layer = *spread.layers[i].node;
    Builder build(rw, layer);
    rw.Replace(layer, build.Op("BiasAdd", {build.Copy(layer, layer.CopyInputs()), build.Const(responses[i])}));
  }
  return true;
}

// layer(x * s, w)  =>  layer(x, s * w)
bool FoldScale(Node& node, const Values& scale, Rewriter& rw) {
  Spread spread(rw, /*shifts=*/false);
  if (!spread.Follow(node, scale) || spread.layers.empty()) return false;
  for (const auto& [add, values] : spread.offsets) {
    const int slot = ConstBehind(add->input(1)) ? 1 : 0;
    const Tensor offset = *ConstantOf(add->input(slot));
    Dims dims(std::max(offset.rank(), 1), 1);
    dims.back() = values.size();
    rw.SetConstantInput(*add, slot, Tensor::OfFloats(offset.dtype(), dims, Divided(offset.Floats(), values)));
  }
  for (const auto& [layer, values] : spread.layers) {
    const Tensor weights = *ConstantOf(layer->input(kWeightsSlot));
    const Channels channels = Channels::Along(weights.dims(), WeightLayoutOf(*layer)->input_axis);
    rw.SetConstantInput(*layer, kWeightsSlot, ScaleChannels(weights, channels, values));
  }
  return true;
}

void FoldForward(Node& node, Rewriter& rw) {
  const int slot = ConstBehind(node.input(0)) ? 1 : 0;
  if (node.attr("T").type() != tensorflow::DT_FLOAT || !ConstBehind(node.input(1 - slot))) return;
  const bool only_shifts = !node.Is("Mul") && !IsBatchNorm(node);
  if (!Spread(rw, only_shifts).Follow(node, {})) return;
  const Output x = node.input(slot);
  if (node.Is("Mul") && x->Is("Mul") && IsActivation(*x) &&
      ConstantOf(node.input(1 - slot)).value_or(Tensor::Scalar(0)).size() == 1)
    return;
  // A layer's own bias stays with it, where it costs nothing.
  if (WeightLayoutOf(*x)) return;
  const Dims dims = rw.shapes().Of(x).value_or(Dims());
  const int rank = dims.size();
  if (rank == 0 || dims.back() <= 0 || dims.back() > kMostChannels) return;
  const std::optional<Link> link = ArithmeticLink(rw, node, slot, {tensorflow::DT_FLOAT, rank, rank - 1, dims.back()});
  if (!link) return;
  if (link->scale.empty()) {
    if (FoldShift(node, link->offset, rw)) rw.Replace(node, x);
    return;
  }
  const auto is_moderate = [](double value) {
    return value == 0 || (std::abs(value) >= 1e-9 && std::abs(value) <= 1e9);
  };
  if (only_shifts || !std::all_of(link->scale.begin(), link->scale.end(), is_moderate)) return;
  if ((!link->offset.empty() && !Divides(link->scale)) || !FoldScale(node, link->scale, rw)) return;
  if (link->offset.empty()) return rw.Replace(node, x);
  // x * s + b is (x + b / s) * s, and the shift gets its turn next.
  Builder build(rw, node);
  rw.Replace(node, build.Add(x, build.Const(Tensor::OfFloats(tensorflow::DT_FLOAT, {dims.back()},
                                                             Divided(link->offset, link->scale)))));
}

}  // namespace

Rules ForwardFoldingRules() {
  return {
      {"fold_into_layer_after",
       {"Mul", "Add", "AddV2", "Sub", "BiasAdd", "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"},
       "Folds a float32 scale or shift by channel into the layers after it, past pooling, reshaping and, for a "
       "positive scale, ReLU. A shift is not folded into a layer that pads.",
       FoldForward,
       Rule::kLate},
  };
}

}  // namespace graph_transforms
