#include "cc/pipeline/accuracy.h"
#include "cc/transforms/quantize/max_error.h"
#include "cc/transforms/quantize/stored_weights.h"

namespace graph_transforms {
namespace {

// The encoding that the parameters ask for, unless it would plainly do harm.
std::optional<Encoding> AskedEncoding(const TransformFuncContext& context, Rewriter& rw, const FloatWeights& weights) {
  const auto decline = [&](const auto&... words) { return rw.Decline(*weights.node, words...), std::nullopt; };
  if (const DataType dtype = *TypeNamed(context.String("dtype")); dtype != tensorflow::DT_QUINT8) {
    const std::optional<Encoding> encoding = EncodeAsShortFloats(weights, dtype);
    return encoding ? encoding : decline("its values are too large or too small for ", TypeName(dtype));
  }
  if (LosesSmallValues(weights)) return decline(kLosesSmallValues);
  const bool automatic = context.String("per_channel") == "auto";
  const bool per_channel = automatic ? SomeChannelIsCoarse(weights) : context.Bool("per_channel");
  if (!per_channel || weights.channels.count == 1) return EncodeWithOneRange(weights);
  if (automatic && weights.value.size() < 2 * weights.channels.count)
    return decline("it needs a scale for each channel, and those would take more room than is saved");
  return EncodeWithChannelScales(weights);
}

// A scale for each channel is worth having as soon as there is any trouble, unless channels are very short.
bool CanRefine(const TransformFuncContext& context, const FloatWeights& weights, const Encoding& asked) {
  constexpr int64_t kShortestChannel = 8;
  return context.String("per_channel") == "auto" && asked.range && weights.channels.count > 1 &&
         weights.value.size() >= kShortestChannel * weights.channels.count;
}

void QuantizeWeights(TransformFuncContext& context, Rewriter& rw) {
  std::vector<Layer> layers;
  std::vector<std::map<Form, Encoding>> encodings;
  const bool may_search = context.accuracy().has_limit();
  for (const FloatWeights& weights : FindFloatWeights(rw, context.Int("minimum_size"))) {
    const std::optional<Encoding> asked = AskedEncoding(context, rw, weights);
    if (!asked) continue;
    Layer& layer = layers.emplace_back(Layer{weights.node});
    std::map<Form, Encoding>& forms = encodings.emplace_back();
    forms.emplace(Form::kAsked, *asked);
    if (!may_search) continue;
    const Encoding small = CanRefine(context, weights, *asked) ? EncodeWithChannelScales(weights) : *asked;
    forms.emplace(Form::kSmall, small);
    layer = {weights.node, Coarseness(weights), small.bytes(), std::nullopt, 4 * weights.value.size()};
    if (const auto half = asked->range ? EncodeAsShortFloats(weights, tensorflow::DT_HALF) : std::nullopt) {
      forms.emplace(Form::kCareful, *half);
      layer.careful_bytes = half->bytes();
    }
  }
  const auto store = [&](Rewriter& target, const std::vector<Form>& forms) {
    for (size_t i = 0; i < layers.size(); ++i) {
      if (forms[i] != Form::kFloat)
        StoreEncoded(target, *target.graph().FindById(layers[i].node->id()), encodings[i].at(forms[i]));
    }
  };
  QuantizeWithinLimit(context, rw, layers, store, "in float16");
}

REGISTER_GRAPH_TRANSFORM("quantize_weights", QuantizeWeights)
    .Help(
        "Stores large float32 constants in eight bits behind a Dequantize, for a file a quarter the size. The "
        "arithmetic stays in float, and of an embedding only the rows that are looked up are dequantized. Constants "
        "that eight bits would ruin, such as masks and the filter bank before a logarithm, are left alone.")
    .Takes(Parameter::Int("minimum_size", "Constants with fewer elements stay as they are.").Default("1024"))
    .Takes(Parameter::String("per_channel",
                             "Gives each output channel of a layer, or row of an embedding, its own scale. `auto` does "
                             "so where one range would leave some channel fewer than 32 levels.")
               .OneOf({"auto", "true", "false", "1", "0"})
               .Default("auto"))
    .Takes(Parameter::String("dtype", "The stored type. The 16-bit floats go behind a Cast.")
               .OneOf({"quint8", "float16", "bfloat16"})
               .Default("quint8"))
    .Takes(MaxErrorParameter())
    .MakesNamesWith({"_quantized_"})
    .Lossy();

}  // namespace
}  // namespace graph_transforms
