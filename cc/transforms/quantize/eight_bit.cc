#include "cc/transforms/quantize/eight_bit.h"

#include <cmath>

#include "cc/rewrite/builder.h"

namespace graph_transforms {
namespace {

using tensorflow::DT_FLOAT;
using tensorflow::DT_INT32;
using tensorflow::DT_QINT32;
using tensorflow::DT_QUINT8;

// QuantizeV2 widens a range to this, unless an attribute that came with TensorFlow 2.1 says otherwise.
constexpr float kNarrowestRange = 0.01;
constexpr int kProducerWithMinimumRange = 175;

Node& AddBitcast(Rewriter& rw, Node& like, std::string_view name, Output tensor, DataType dtype) {
  return rw.AddNode(like, name, "Bitcast", {tensor}).SetType("T", *OutputType(tensor)).SetType("type", dtype);
}

// The range is that of the tensor, if it is a constant.
bool MayHaveNarrowRange(Output tensor) {
  const std::optional<Tensor> value = ConstantOf(tensor);
  const auto ranges = value && value->dtype() == DT_FLOAT && value->size() > 0 ? ChannelRanges(*value) : std::nullopt;
  return !ranges || ranges->front().largest() < kNarrowestRange;
}

// Makes a QuantizeV2 use all its levels, however narrow its range is.
Quantized KeepNarrowRange(Rewriter& rw, Node& quantize) {
  if (rw.graph().producer() >= kProducerWithMinimumRange)
    return OutputsOf(quantize.SetFloat("ensure_minimum_range", 0));
  // The codes are the same if the tensor and its range are magnified alike.
  const Output min = quantize.input(1), max = quantize.input(2);
  Builder build(rw, quantize);
  Node& needed = build.Op("RealDiv", {build.Scalar(min, 2 * kNarrowestRange), build.Op("Sub", {max, min})});
  Node& gain = build.Op("Maximum", {needed, build.Scalar(min, 1)});
  for (int slot : {0, 1, 2}) quantize.SetInput(slot, build.Mul(quantize.input(slot), gain));
  return {quantize, min, max};
}

struct FakeRange {
  double min, max;
};

// FakeQuant moves a range that does not hold zero, and has other levels with a narrow range or another width.
std::optional<FakeRange> EightBitRangeOf(const Node& fake_quant) {
  const std::optional<double> min = ConstantFloat(fake_quant.input(1)), max = ConstantFloat(fake_quant.input(2));
  if (!min || !max || !(*min <= 0 && *max >= 0 && *min < *max)) return std::nullopt;
  if (fake_quant.attr("num_bits").i() != 8 || fake_quant.attr("narrow_range").b()) return std::nullopt;
  return FakeRange{*min, *max};
}

bool CommutesWithRounding(const Node& node, const FakeRange& range) {
  if (node.Is("Relu6")) return range.min == 0 && range.max <= 6;
  return node.IsAnyOf({"Relu", "MaxPool", "Identity", "Squeeze"});
}

// The node `count` steps above, if the fake quantization can go before it.
Node* TopOfChain(Node& fake_quant, int count, const FakeRange& range) {
  Node* node = &fake_quant;
  for (int step = 0; step < count; ++step) {
    Node& above = *node->input(0);
    if (above.input_count() != 1 || above.uses().size() != 1 || above.listed() || !CommutesWithRounding(above, range))
      return nullptr;
    node = &above;
  }
  return node;
}

}  // namespace

std::optional<Quantized> QuantizedSourceOf(Output tensor) {
  const Node& node = *tensor;
  if (!node.Is("Dequantize") || node.fed() || node.attr("T").type() != DT_QUINT8 ||
      node.attr("mode").s() != "MIN_FIRST" || node.attr("axis").i() != -1 || node.attr("dtype").type() != DT_FLOAT) {
    return std::nullopt;
  }
  return Quantized{node.input(0), node.input(1), node.input(2)};
}

Quantized QuantizeDynamically(Rewriter& rw, Node& reader, Output tensor, std::string_view scope) {
  const auto add = [&](std::string_view name, std::string_view op, absl::Span<const Output> inputs) -> Node& {
    return rw.AddNode(reader, absl::StrCat(scope, "/", name), op, inputs);
  };
  const auto constant = [&](std::string_view name, const Tensor& value) -> Node& {
    Node& node = add(name, "Const", {});
    node.SetValue(value);
    rw.WaitFor(node, tensor);
    return node;
  };
  Node& reshape_dims = constant("reshape_dims", Tensor::OfInts(DT_INT32, {1}, {-1}));
  Node& reduction_dims = constant("reduction_dims", Tensor::OfInts(DT_INT32, {1}, {0}));
  Node& flat = add("reshape", "Reshape", {tensor, reshape_dims}).SetType("T", DT_FLOAT);
  // The range takes in zero and a little more, or an empty or all-zero tensor would have none.
  const auto bound = [&](std::string_view name, std::string_view reduce, std::string_view combine, float limit) {
    Node& extreme = add(name, reduce, {flat, reduction_dims}).SetType("T", DT_FLOAT).SetBool("keep_dims", false);
    Node& at_least = constant(absl::StrCat(name, "_limit"), Tensor::Scalar(limit));
    return Output(add(absl::StrCat(name, "_or_limit"), combine, {extreme, at_least}).SetType("T", DT_FLOAT));
  };
  const Output min = bound("min", "Min", "Minimum", 0), max = bound("max", "Max", "Maximum", kLeastMax);
  Node& quantize =
      add("quantize", "QuantizeV2", {tensor, min, max}).SetType("T", DT_QUINT8).SetString("mode", "MIN_FIRST");
  return MayHaveNarrowRange(tensor) ? KeepNarrowRange(rw, quantize) : OutputsOf(quantize);
}

Quantized QuantizeOver(Rewriter& rw, Node& reader, Output tensor, Range range, std::string_view scope) {
  const auto bound = [&](std::string_view name, float value) -> Node& {
    Node& node = rw.AddNode(reader, absl::StrCat(scope, "/", name), "Const", {});
    return node.SetValue(Tensor::Scalar(value)), node;
  };
  Node& quantize = rw.AddNode(reader, absl::StrCat(scope, "/quantize"), "QuantizeV2",
                              {tensor, bound("min", range.min), bound("max", range.max)});
  quantize.SetType("T", DT_QUINT8).SetString("mode", "MIN_FIRST");
  return range.largest() < kNarrowestRange ? KeepNarrowRange(rw, quantize) : OutputsOf(quantize);
}

Output GuardAgainstEmpty(Rewriter& rw, Node& reader, Node& kernel, int rank) {
  const auto name = [&](std::string_view part) { return absl::StrCat(kernel.name(), "/", part); };
  const auto constant = [&](std::string_view part, Dims dims, int64_t value) -> Node& {
    return rw.AddConst(kernel, name(part), Tensor::OfInts(DT_INT32, dims, std::vector(ElementCount(dims), value)));
  };
  const bool elementwise = kernel.IsAnyOf({"QuantizedAdd", "QuantizedMul"});
  std::vector<Output> shapes;
  for (int slot = 0; slot < (elementwise ? 2 : 1); ++slot) {
    const Output codes = kernel.input(slot);
    Node& shape = rw.AddNode(kernel, name("shape"), "Shape", {codes}).SetType("T", DT_QUINT8);
    shapes.push_back(shape);
    if (const std::optional<Tensor> value = ConstantOf(codes); value && value->size() > 0) continue;
    Node& empty =
        rw.AddNode(kernel, name("is_empty"), "Equal", {shape, constant("zero", {}, 0)}).SetType("T", DT_INT32);
    Node& fill = rw.AddNode(kernel, name("fill"), "Cast", {empty})
                     .SetType("SrcT", tensorflow::DT_BOOL)
                     .SetType("DstT", DT_INT32);
    Node& paddings = rw.AddNode(kernel, name("paddings"), "Pack", {fill, fill})
                         .SetType("T", DT_INT32)
                         .SetInt("N", 2)
                         .SetInt("axis", 1);
    // TensorFlow 1 pads and slices only plain integers.
    Node& bytes = AddBitcast(rw, kernel, name("bytes"), codes, tensorflow::DT_UINT8);
    Node& padded = rw.AddNode(kernel, name("padded"), "Pad", {bytes, paddings}).SetType("T", tensorflow::DT_UINT8);
    kernel.SetInput(slot, AddBitcast(rw, kernel, name("not_empty"), padded, DT_QUINT8));
  }
  const Output end = elementwise ? rw.AddNode(reader, name("result_shape"), "BroadcastArgs", shapes) : shapes[0];
  Node& begin = constant("begin", {rank}, 0);
  const DataType dtype = *OutputType(kernel), plain = dtype == DT_QINT32 ? DT_INT32 : tensorflow::DT_UINT8;
  Node& whole = AddBitcast(rw, reader, name("whole"), kernel, plain);
  Node& cut = rw.AddNode(reader, name("cut"), "StridedSlice", {whole, begin, end, constant("strides", {rank}, 1)});
  constexpr int kAllButBatch = 0b1110;
  cut.SetType("T", plain).SetType("Index", DT_INT32).SetInt("end_mask", elementwise ? 0 : kAllButBatch);
  return AddBitcast(rw, reader, name("result"), cut, dtype);
}

Node& AddRequantize(Rewriter& rw, Node& like, std::string_view name, const Quantized& wide, Output min, Output max) {
  return rw.AddNode(like, name, "Requantize", {wide[0], wide[1], wide[2], min, max})
      .SetType("Tinput", DT_QINT32)
      .SetType("out_type", DT_QUINT8);
}

void BecomeScaledResult(Rewriter& rw, Node& node, const Quantized& wide, const std::vector<double>& scales) {
  // Dequantize would go by way of the lower end of the range, and so lose the last eight bits of a float.
  Builder build(rw, node);
  Node& sums = AddBitcast(rw, node, absl::StrCat(node.name(), "/eightbit/sums"), wide[0], DT_INT32);
  Node& floats = build.Op("Cast", {sums}).SetType("DstT", DT_FLOAT);
  Node& step = build.Mul(wide[2], build.Scalar(wide[2], std::ldexp(1.0, -31)));
  Node& steps = build.Mul(step, build.Const(Tensor::OfFloats(DT_FLOAT, {static_cast<int64_t>(scales.size())}, scales)));
  rw.Become(node, "Mul", {floats, steps}).SetType("T", DT_FLOAT);
}

void BecomeDequantize(Rewriter& rw, Node& node, const Quantized& codes) {
  rw.Become(node, "Dequantize", codes).SetType("T", DT_QUINT8).SetString("mode", "MIN_FIRST");
}

void HoistFakeQuant(Rewriter& rw, Node& node) {
  const std::optional<FakeRange> range = EightBitRangeOf(node);
  const auto waits = [](Output output) { return !output->controls().empty(); };
  if (!range || waits(node) || waits(node.input(1)) || waits(node.input(2))) return;
  Node* fake_quant = &node;
  for (int count : {3, 2, 1}) {
    Node* top = TopOfChain(*fake_quant, count, *range);
    if (!top) continue;
    Node& hoisted = rw.AddNode(*top, absl::StrCat(fake_quant->name(), "_hoisted"), fake_quant->op(),
                               {top->input(0), fake_quant->input(1), fake_quant->input(2)});
    top->SetInput(0, hoisted);
    rw.Become(*fake_quant, "Identity", {fake_quant->input(0)}).SetType("T", DT_FLOAT);
    rw.MergeIntoSource(*std::exchange(fake_quant, &hoisted));
  }
}

void ConvertFakeQuant(Rewriter& rw, Node& node) {
  if (!EightBitRangeOf(node))
    return rw.Decline(node, "it does not have 256 levels over a constant range that holds zero");
  const Output source = node.input(0), min = node.input(1), max = node.input(2);
  const std::string scope = absl::StrCat(node.name(), "_eightbit/");

  // The trained range makes a range that is measured on each run unnecessary.
  const std::optional<Quantized> narrow = QuantizedSourceOf(source);
  const Node* measured = narrow ? (*narrow)[0].node : nullptr;
  Quantized wide;
  if (measured && measured->Is("Requantize") && !measured->fed() && measured->input(3)->Is("RequantizationRange")) {
    wide = {measured->input(0), measured->input(1), measured->input(2)};
    rw.InheritControls(node, *source);
  } else {
    wide = OutputsOf(rw.AddNode(node, scope + "quantize", "QuantizeV2", {source, min, max})
                         .SetType("T", DT_QINT32)
                         .SetString("mode", "MIN_FIRST"));
  }
  BecomeDequantize(rw, node, OutputsOf(AddRequantize(rw, node, scope + "requantize", wide, min, max)));
  rw.RemoveIfUnused(*source);
}

}  // namespace graph_transforms
