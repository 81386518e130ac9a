#include "cc/rules/layer_folding.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "cc/rewrite/layers.h"
#include "cc/rules/channel_chain.h"
#include "cc/rules/convolutions.h"
#include "cc/tensor/weights.h"

namespace graph_transforms {
namespace {

struct Affine {
  std::vector<double> scale, offset;
  bool scales = false, shifts = false;

  explicit Affine(int64_t channels) : scale(channels, 1), offset(channels, 0) {}

  // Applies the link's channels from `first` on.
  void Then(const Link& link, size_t first = 0) {
    scales |= !link.scale.empty();
    shifts |= !link.offset.empty();
    for (size_t c = 0; c < scale.size(); ++c) {
      const double factor = link.scale.empty() ? 1 : link.scale[first + c];
      scale[c] *= factor;
      offset[c] = offset[c] * factor + (link.offset.empty() ? 0 : link.offset[first + c]);
    }
  }
};

struct Layer {
  Node* node;
  Tensor weights;
  Channels weight_channels;
  ChannelAxis output;
  bool takes_bias = true;  // Otherwise its offset is applied by an Add.
};

struct Fold {
  Layer layer;
  std::vector<Link> chain;
  Affine affine;
};

std::optional<Layer> LayerAt(Node& node, Rewriter& rw) {
  const std::optional<WeightLayout> layout = WeightLayoutOf(node);
  if (!layout || node.fed()) return std::nullopt;
  const std::optional<Tensor> weights = ConstantOf(node.input(kWeightsSlot));
  if (!weights || !IsFloat(weights->dtype()) || weights->rank() != layout->rank || weights->size() == 0)
    return std::nullopt;
  const std::string& format = node.attr("data_format").s();
  const bool channels_first = format == "NCHW" || format == "NCDHW";
  if (!channels_first && !format.empty() && format.back() != 'C') return std::nullopt;
  const Channels channels = Channels::Along(weights->dims(), layout->axis, layout->axes);
  const int rank = IsBatchMatMul(node) ? rw.shapes().RankOf(node) : layout->rank;
  if (rank < 0) return std::nullopt;
  return Layer{&node, *weights, channels, {weights->dtype(), rank, channels_first ? 1 : rank - 1, channels.count}};
}

double Largest(const std::vector<double>& values) {
  double largest = 0;
  for (double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

// Whether the scaled weights and the offset neither overflow nor vanish.
bool FitsType(const Layer& layer, const Affine& affine) {
  const DataType dtype = layer.weights.dtype();
  const bool half = dtype == tensorflow::DT_HALF;
  const auto stored = [&](double value) { return Tensor::OfFloats(dtype, {}, {value}).Floats().front(); };
  // The layer's result is the final one less the offset, so it needs that much more room.
  constexpr double kRoomForOffset = 64;
  if (!std::isfinite(stored(Largest(affine.offset) * (affine.scales ? kRoomForOffset : 1)))) return false;
  if (!affine.scales) return true;

  // Weights are read in full only if a sample of them, or a factor, is far from ordinary.
  const int64_t few = std::min<int64_t>(layer.weights.size(), 16);
  const Tensor sample(dtype, {few}, layer.weights.bytes().Slice(0, few * ElementSize(dtype)));
  const auto is_ordinary = [](double value) {
    return value == 0 || (std::abs(value) > 1e-12 && std::abs(value) < 1e6);
  };
  if (!half && is_ordinary(Largest(sample.Floats())) &&
      std::all_of(affine.scale.begin(), affine.scale.end(), is_ordinary))
    return true;

  const double weight = Largest(layer.weights.Floats()), smallest = half                             ? 6.2e-5
                                                                    : dtype == tensorflow::DT_DOUBLE ? 1e-290
                                                                                                     : 1e-31;
  for (size_t channel = 0; channel < affine.scale.size(); ++channel) {
    const double factor = std::abs(affine.scale[channel]);
    // Trained nets have dead channels, in which the offset drowns what is lost.
    const bool drowned = !half && std::abs(affine.offset[channel]) > 1e-3;
    if (factor != 0 && factor * weight < std::min(weight / 2, smallest) && !drowned) return false;
  }
  const double scale = Largest(affine.scale);
  return std::isfinite(stored(scale * weight)) && std::isfinite(static_cast<float>(scale));
}

class LayerFolder {
 public:
  LayerFolder(Rewriter& rw, Foldable what, SharedWeights shared_weights, NodeMap<bool>& tried_together)
      : rw_(rw), what_(what), shared_weights_(shared_weights), tried_together_(tried_together) {}

  // layer(x, w) * s + b  =>  BiasAdd(layer(x, w * s), b)
  void FoldAfterLayer(Node& node) {
    const std::optional<Fold> fold = PlanFold(node);
    if (!fold) return;
    if (MayScaleWeights(fold->layer, fold->affine)) {
      ScaleWeights(fold->layer, fold->affine);
      Finish(*fold);
    } else if (!FoldIntoAllReaders(*node.input(kWeightsSlot), *fold)) {
      DeclineShared(fold->layer, *fold->chain.back().node);
    }
  }

  // The same for layers whose results are concatenated first.
  void FoldAfterConcat(Node& concat) {
    const std::vector<int64_t> axis = ConstantInts(concat.input(concat.input_count() - 1));
    std::vector<Layer> layers;
    std::vector<std::optional<Link>> biases;
    for (int slot = 0; slot + 1 < concat.input_count(); ++slot) {
      Node& source = *concat.input(slot);
      Node& head = source.Is("BiasAdd") ? *source.input(0) : source;
      if (!IsPrivateTo(source, concat) || (&head != &source && !IsPrivateTo(head, source))) return;
      const std::optional<Layer> layer = LayerAt(head, rw_);
      if (!layer) return;
      layers.push_back(*layer);
      biases.push_back(&head == &source ? std::nullopt : ArithmeticLink(rw_, source, 0, layer->output));
      if (&head != &source && !biases.back()) return;
    }
    if (axis.size() != 1 || layers.empty()) return;

    ChannelAxis joined = layers.front().output;
    const bool along_channels = axis[0] == joined.axis || axis[0] == joined.axis - joined.rank;
    for (size_t i = 1; i < layers.size(); ++i) {
      const ChannelAxis& other = layers[i].output;
      if (other.rank != joined.rank || other.axis != joined.axis || other.dtype != joined.dtype) return;
      if (along_channels) joined.count += other.count;
      if (!along_channels && other.count != joined.count) return;
    }
    const std::vector<Link> chain = ChainAfter(concat, joined);
    if (std::none_of(chain.begin(), chain.end(), [](const Link& link) { return !link.scale.empty(); })) return;

    std::vector<Affine> affines;
    for (size_t i = 0, first = 0; i < layers.size(); first += along_channels * layers[i++].output.count) {
      Affine& affine = affines.emplace_back(layers[i].output.count);
      if (biases[i]) affine.Then(*biases[i]);
      layers[i].takes_bias = biases[i] || TakesBias(*layers[i].node);
      for (const Link& link : chain) affine.Then(link, first);
      if (!Fits(layers[i], affine, *chain.back().node)) return;
      if (!MayScaleWeights(layers[i], affine)) return DeclineShared(layers[i], *chain.back().node);
    }
    for (size_t i = 0; i < layers.size(); ++i) {
      ScaleWeights(layers[i], affines[i]);
      if (biases[i]) {
        rw_.SetConstantInput(*biases[i]->node, 1, OffsetTensor(layers[i], affines[i]));
      } else if (affines[i].shifts) {
        AddBias(layers[i], affines[i], absl::StrCat(concat.name(), "_bn_in", i), concat, i);
      }
    }
    RemoveChain(chain);
  }

 private:
  std::vector<Link> ChainAfter(Node& start, const ChannelAxis& channels) {
    std::vector<Link> chain = FollowChain(rw_, start, channels, what_ != Foldable::kArithmetic);
    while (what_ == Foldable::kBatchNorms && !chain.empty() && !IsBatchNorm(*chain.back().node)) chain.pop_back();
    return chain;
  }

  // On loading, TensorFlow fuses a Conv2D with a BiasAdd into a kernel that has no groups.
  bool TakesBias(const Node& layer) { return !layer.Is("Conv2D") || GroupsOf(layer, rw_) == 1; }

  void ExplainIfBatchNormFollows(const Node& layer) {
    const std::optional<Use> use = layer.SoleDataUse();
    if (!use || !IsBatchNorm(*use->reader) || what_ == Foldable::kArithmetic) return;
    rw_.Decline(*use->reader, "the weights of '", layer.name(), "' are not a float constant; run fold_constants first");
  }

  std::optional<Fold> PlanFold(Node& node) {
    const std::optional<Layer> layer = LayerAt(node, rw_);
    if (!layer) return ExplainIfBatchNormFollows(node), std::nullopt;
    Fold fold{*layer, ChainAfter(node, layer->output), Affine(layer->output.count)};
    int steps = 0;
    bool count_confirmed = false;
    for (const Link& link : fold.chain) {
      if (!link.is_arithmetic()) continue;
      fold.affine.Then(link);
      count_confirmed |= link.per_channel;
      ++steps;
    }
    if (steps == 0 || (steps == 1 && fold.chain.back().node->Is("BiasAdd"))) return std::nullopt;
    const Node& first = *fold.chain.front().node;
    if (fold.affine.shifts && !first.Is("BiasAdd") && !IsFusedBatchNorm(first)) fold.layer.takes_bias = TakesBias(node);
    if (!fold.layer.takes_bias && steps == 1 && !fold.affine.scales) return std::nullopt;
    // A grouped transposed convolution has more output channels than its weights show.
    if (absl::StrContains(node.op(), "Backprop") && fold.affine.shifts && !count_confirmed) return std::nullopt;
    if (!Fits(*layer, fold.affine, *fold.chain.back().node)) return std::nullopt;
    return fold;
  }

  // The link that the bias goes before. Converters know a dilated convolution only if its bias comes after its
  // BatchToSpaceND; the transforms that fold one kind of node put it first all the same, as the original does.
  const Link& ReaderOfBias(const std::vector<Link>& chain) const {
    for (size_t i = 0; what_ == Foldable::kBoth && i + 1 < chain.size(); ++i) {
      if (chain[i].node->Is("BatchToSpaceND")) return chain[i + 1];
      if (!chain[i].node->IsAnyOf({"Identity", "Squeeze"})) break;
    }
    return chain.front();
  }

  // All but the scaling of the weights.
  void Finish(const Fold& fold) {
    Node& node = *fold.layer.node;
    const Link& first = fold.chain.front();
    const std::string_view first_name = first.node->name();
    const bool scaled_at_once = fold.affine.shifts && first.node->Is("Mul") && first.scale == fold.affine.scale;
    if (fold.affine.shifts) {
      const Link& reader = ReaderOfBias(fold.chain);
      AddBias(fold.layer, fold.affine, absl::StrCat(node.name(), "/biasadd"), *reader.node, reader.slot);
    }
    RemoveChain(fold.chain);
    // The layer now computes what that Mul did.
    if (scaled_at_once && first.node->removed()) rw_.graph().Rename(node, first_name);
  }

  // Layers that share their weights often share their batch norm too, and then the weights need no copy.
  bool FoldIntoAllReaders(Node& weights, const Fold& model) {
    if (!weights.Is("Const") || weights.listed() || std::exchange(tried_together_[weights], true)) return false;
    std::vector<Fold> folds;
    for (const Use& use : weights.uses()) {
      if (use.is_control()) continue;
      const std::optional<Fold> fold = use.slot == kWeightsSlot ? PlanFold(*use.reader) : std::nullopt;
      if (!fold || fold->affine.scale != model.affine.scale ||
          fold->layer.weight_channels.stride != model.layer.weight_channels.stride)
        return false;
      folds.push_back(*fold);
    }
    weights.SetValue(ScaleChannels(model.layer.weights, model.layer.weight_channels, model.affine.scale));
    for (const Fold& fold : folds) Finish(fold);
    return true;
  }

  bool Fits(const Layer& layer, const Affine& affine, const Node& end) {
    if (FitsType(layer, affine)) return true;
    rw_.Decline(end, "folded into '", layer.node->name(), "' it would not fit in ", TypeName(layer.weights.dtype()));
    return false;
  }

  bool MayScaleWeights(const Layer& layer, const Affine& affine) const {
    return shared_weights_ == SharedWeights::kCopy || !affine.scales ||
           IsPrivateConstant(layer.node->input(kWeightsSlot), *layer.node);
  }

  void DeclineShared(const Layer& layer, const Node& end) {
    rw_.Decline(end, "the weights of '", layer.node->name(), "' are shared, and a scaled copy would grow the file");
  }

  void ScaleWeights(const Layer& layer, const Affine& affine) {
    if (!affine.scales) return;
    rw_.SetConstantInput(*layer.node, kWeightsSlot, ScaleChannels(layer.weights, layer.weight_channels, affine.scale));
  }

  static Tensor OffsetTensor(const Layer& layer, const Affine& affine) {
    return Tensor::OfFloats(layer.output.dtype, {layer.output.count}, affine.offset);
  }

  void AddBias(const Layer& layer, const Affine& affine, std::string_view name, Node& reader, int slot) {
    const bool channels_last = layer.output.axis + 1 == layer.output.rank;
    Node& bias = rw_.AddNode(reader, name, layer.takes_bias ? "BiasAdd" : "Add", {reader.input(slot)})
                     .SetType("T", layer.output.dtype);
    if (layer.takes_bias) bias.SetString("data_format", channels_last ? "NHWC" : "NCHW");
    Tensor offset = OffsetTensor(layer, affine);
    if (!layer.takes_bias && !channels_last) offset = {offset.dtype(), {layer.output.count, 1, 1}, offset.bytes()};
    bias.AddInput(rw_.AddConst(bias, absl::StrCat(layer.node->name(), "_bn_offset"), offset));
    reader.SetInput(slot, bias);
  }

  // Takes the arithmetic out. What then comes last bears the name of the chain's last node.
  void RemoveChain(const std::vector<Link>& chain) {
    for (const Link& link : chain) {
      if (!link.is_arithmetic()) continue;
      Node& node = *link.node;
      const Output source = node.input(link.slot);
      std::vector<Output> operands = node.CopyInputs();
      operands.erase(operands.begin() + link.slot);
      for (const Output& operand : operands) rw_.InheritConstantControls(node, operand);
      rw_.Become(node, "Identity", {source}).SetType("T", OutputType(source).value_or(tensorflow::DT_FLOAT));
      for (const Output& operand : operands) rw_.RemoveIfUnused(*operand);
      if (&link != &chain.back()) rw_.Bypass(node);
    }
    rw_.MergeIntoSource(*chain.back().node);
  }

  Rewriter& rw_;
  const Foldable what_;
  const SharedWeights shared_weights_;
  NodeMap<bool>& tried_together_;
};

}  // namespace

Rule LayerFoldingRule(Foldable what, SharedWeights shared_weights) {
  auto apply = [=, tried_together = NodeMap<bool>()](Node& node, Rewriter& rw) mutable {
    LayerFolder folder(rw, what, shared_weights, tried_together);
    node.Is("ConcatV2") ? folder.FoldAfterConcat(node) : folder.FoldAfterLayer(node);
  };
  OpNames roots = LayerOps();
  roots.push_back("ConcatV2");
  return {"fold_into_layer_before", roots,
          "Folds batch norms, and scales and shifts by channel, into the convolution or MatMul before them.", apply,
          Rule::kLate};
}

}  // namespace graph_transforms
