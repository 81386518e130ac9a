#include "cc/transforms/quantize/eight_bit.h"

namespace graph_transforms {
namespace {

using tensorflow::DT_FLOAT;
using tensorflow::DT_INT32;
using tensorflow::DT_QINT32;
using tensorflow::DT_QUINT8;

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
  Node& zero = constant("zero", Tensor::Scalar(0));
  Node& flat = add("reshape", "Reshape", {tensor, reshape_dims}).SetType("T", DT_FLOAT);
  // QuantizeV2 takes zero into the range anyway. Doing so first keeps it from refusing that of an empty tensor.
  const auto bound = [&](std::string_view name, std::string_view reduce, std::string_view combine) -> Node& {
    Node& extreme = add(name, reduce, {flat, reduction_dims}).SetType("T", DT_FLOAT).SetBool("keep_dims", false);
    return add(absl::StrCat(name, "_or_zero"), combine, {extreme, zero}).SetType("T", DT_FLOAT);
  };
  Node& min = bound("min", "Min", "Minimum");
  Node& max = bound("max", "Max", "Maximum");
  return OutputsOf(
      add("quantize", "QuantizeV2", {tensor, min, max}).SetType("T", DT_QUINT8).SetString("mode", "MIN_FIRST"));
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
    kernel.SetInput(slot, rw.AddNode(kernel, name("not_empty"), "Pad", {codes, paddings}).SetType("T", DT_QUINT8));
  }
  const Output end = elementwise ? rw.AddNode(reader, name("result_shape"), "BroadcastArgs", shapes) : shapes[0];
  Node& begin = constant("begin", {rank}, 0);
  Node& cut = rw.AddNode(reader, name("result"), "StridedSlice", {kernel, begin, end, constant("strides", {rank}, 1)});
  constexpr int kAllButBatch = 0b1110;
  return cut.SetType("T", *OutputType(kernel))
      .SetType("Index", DT_INT32)
      .SetInt("end_mask", elementwise ? 0 : kAllButBatch);
}

Node& AddRequantize(Rewriter& rw, Node& like, std::string_view name, const Quantized& wide, Output min, Output max) {
  return rw.AddNode(like, name, "Requantize", {wide[0], wide[1], wide[2], min, max})
      .SetType("Tinput", DT_QINT32)
      .SetType("out_type", DT_QUINT8);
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
