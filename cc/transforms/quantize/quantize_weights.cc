#include "cc/pipeline/registry.h"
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

void QuantizeWeights(TransformFuncContext& context, Rewriter& rw) {
  for (const FloatWeights& weights : FindFloatWeights(rw, context.Int("minimum_size"))) {
    if (const std::optional<Encoding> encoding = AskedEncoding(context, rw, weights))
      StoreEncoded(rw, *weights.node, *encoding);
  }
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
    .MakesNamesWith({"_quantized_"})
    .Lossy();

}  // namespace
}  // namespace graph_transforms
