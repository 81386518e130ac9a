#include "cc/transforms/quantize/eight_bit_ops.h"

#include <algorithm>

#include "cc/rewrite/rewriter.h"
#include "cc/rules/convolutions.h"

namespace graph_transforms {
namespace {

const std::vector<EightBitOp>& Table() {
  static const auto* table = new std::vector<EightBitOp>{
      {"Add", "QuantizedAdd", {}, {"T1", "T2"}, "Toutput", 24},
      {"AddV2", "QuantizedAdd", {}, {"T1", "T2"}, "Toutput"},
      {"Mul", "QuantizedMul", {}, {"T1", "T2"}, "Toutput", 22},
      {"MatMul", "QuantizedMatMul", {"transpose_a", "transpose_b"}, {"T1", "T2"}, "Toutput"},
      {"BiasAdd", "QuantizedBiasAdd", {}, {"T1", "T2"}, "out_type"},
      {"Conv2D", "QuantizedConv2D", {"strides", "padding"}, {"Tinput", "Tfilter"}, "out_type"},
      {"AvgPool", "QuantizedAvgPool", {"ksize", "strides", "padding"}, {"T"}},
      {"MaxPool", "QuantizedMaxPool", {"ksize", "strides", "padding"}, {"T"}},
      {"Relu", "QuantizedRelu", {}, {"Tinput"}},
      {"Relu6", "QuantizedRelu6", {}, {"Tinput"}},
      {"Concat", "QuantizedConcat", {"N"}, {"T"}},
      {"ConcatV2", "QuantizedConcat", {"N"}, {"T"}},
      {"Reshape", "QuantizedReshape", {}, {"T"}},
      {"ResizeBilinear", "QuantizedResizeBilinear", {"align_corners"}, {"T"}, {}, 24},
  };
  return *table;
}

// The kernels repeat the smaller operand end to end, which is right only when it broadcasts over leading axes.
bool BroadcastsByRepeating(Dims a, Dims b) {
  for (Dims* dims : {&a, &b})
    dims->erase(dims->begin(), std::find_if(dims->begin(), dims->end(), [](int64_t size) { return size != 1; }));
  if (a.size() < b.size()) std::swap(a, b);
  const size_t extra = a.size() - b.size();
  for (size_t axis = 0; axis < b.size(); ++axis) {
    const int64_t size = a[extra + axis];
    const bool equal = size >= 0 && size == b[axis];
    if (!equal && !(axis == 0 && (extra == 0 || (size > 1 && b[axis] < 0)))) return false;
  }
  return true;
}

std::optional<std::string_view> WhyNotConcat(const Node& node, Shapes& shapes) {
  const std::optional<int64_t> axis = ConcatAxis(node, shapes);
  if (!axis) return "its axis is not known";
  // The kernel skips an empty operand but not its range, so those after it would get the wrong ranges.
  const int first = node.Is("Concat") ? 1 : 0, last = first + node.input_count() - 2;
  for (int slot = first; slot < last; ++slot) {
    const PartialShape shape = shapes.Of(node.input(slot));
    if (!shape || static_cast<size_t>(*axis) >= shape->size() || (*shape)[*axis] <= 0) return "an operand may be empty";
  }
  return std::nullopt;
}

std::optional<std::string_view> WhyNotElementwise(const Node& node, Shapes& shapes) {
  if (node.input(0) == node.input(1)) return std::nullopt;
  const PartialShape a = shapes.Of(node.input(0)), b = shapes.Of(node.input(1));
  const auto is_single = [](const PartialShape& shape) { return shape && ElementCount(*shape) == 1; };
  if (is_single(a) || is_single(b) || (a && b && BroadcastsByRepeating(*a, *b))) return std::nullopt;
  return "its operands may broadcast along other than their leading axes";
}

}  // namespace

const EightBitOp* EightBitOpFor(const Node& node) {
  const auto found =
      std::find_if(Table().begin(), Table().end(), [&](const EightBitOp& op) { return node.Is(op.float_op); });
  return found != Table().end() && node.attr("T").type() == tensorflow::DT_FLOAT ? &*found : nullptr;
}

bool IsQuantizedInput(const Node& node, int slot) {
  if (node.Is("Concat")) return slot > 0;
  if (node.Is("ConcatV2")) return slot + 1 < node.input_count();
  return slot == 0 || !node.IsAnyOf({"Reshape", "ResizeBilinear"});
}

std::optional<int64_t> ConcatAxis(const Node& concat, Shapes& shapes) {
  const bool axis_first = concat.Is("Concat");
  const std::vector<int64_t> axis = ConstantInts(concat.input(axis_first ? 0 : concat.input_count() - 1));
  if (axis.size() != 1) return std::nullopt;
  if (axis[0] >= 0) return axis[0];
  const PartialShape shape = shapes.Of(concat.input(axis_first ? 1 : 0));
  return shape ? std::optional<int64_t>(axis[0] + shape->size()) : std::nullopt;
}

std::optional<int> RankIfEmptyInputFails(const Node& node, Shapes& shapes) {
  if (node.IsAnyOf({"Conv2D", "AvgPool", "MaxPool", "ResizeBilinear"})) {
    const PartialShape images = shapes.Of(node.input(0));
    return images && !images->empty() && images->front() > 0 ? std::nullopt : std::optional(4);
  }
  if (!node.IsAnyOf({"Add", "AddV2", "Mul"})) return std::nullopt;
  // Only the code for broadcasting minds.
  const PartialShape a = shapes.Of(node.input(0)), b = shapes.Of(node.input(1));
  if (!a || !b || a == b || ElementCount(*a) == 1 || ElementCount(*b) == 1) return std::nullopt;
  if (ElementCount(*a) > 0 && ElementCount(*b) > 0) return std::nullopt;
  return std::max(a->size(), b->size());
}

std::optional<std::string_view> WhyNotEightBit(const Node& node, Shapes& shapes) {
  // A graph without a producer number does not say what made it.
  if (const int producer = node.graph().producer(); producer > 0 && producer < EightBitOpFor(node)->since)
    return "the TensorFlow that made the graph lacks its eight-bit kernel";
  if (node.IsAnyOf({"Add", "AddV2", "Mul"})) return WhyNotElementwise(node, shapes);
  if (node.IsAnyOf({"BiasAdd", "AvgPool", "MaxPool"}) && node.attr("data_format").s() != "NHWC")
    return "its data_format is not NHWC";
  if (node.IsAnyOf({"AvgPool", "MaxPool"})) {
    const auto& window = node.attr("ksize").list().i();
    if (node.attr("padding").s() == "EXPLICIT") return "it has explicit padding";
    if (window.size() != 4 || window[0] != 1 || window[3] != 1) return "it pools over the batch or the channels";
  }
  if (node.Is("Conv2D")) {
    const auto& strides = node.attr("strides").list().i();
    if (strides.size() != 4 || strides[1] != strides[2]) return "its strides are unequal";
    return WhyNotPlainConvolution(node, shapes);
  }
  if (node.IsAnyOf({"Concat", "ConcatV2"})) return WhyNotConcat(node, shapes);
  if (node.Is("Reshape") && node.attr("Tshape").type() != tensorflow::DT_INT32) return "its shape is not int32";
  if (node.Is("ResizeBilinear") && node.attr("half_pixel_centers").b()) return "it has half_pixel_centers";
  return std::nullopt;
}

}  // namespace graph_transforms
