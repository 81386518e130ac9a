// Shapes that the graph computes as it runs, although all or most of them is known beforehand.
#include <algorithm>

#include "cc/rules/reshaping.h"
#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

// Reshape(x, Pack(Shape(x)[0], 8, 16))  =>  Reshape(x, [-1, 8, 16])
void MakeShapeConstant(Node& node, Rewriter& rw) {
  if (ConstBehind(node.input(1))) return;
  const PartialShape shape = rw.shapes().Symbolic(node);
  const std::optional<Dims> constant = shape ? AsConstantShape(*shape) : std::nullopt;
  if (constant) rw.Replace(node, Builder(rw, node).Reshape(node.input(0), *constant));
}

// Where an unknown size first appears, if `reader` can measure it there.
std::optional<Symbols::Source> SourceOf(int64_t size, Node& reader, Rewriter& rw) {
  const std::optional<Symbols::Source> source = IsSymbol(size) ? rw.shapes().symbols().SourceOf(size) : std::nullopt;
  if (!source || source->tensor.node == &reader || IsReference(source->tensor) || !OutputType(source->tensor))
    return std::nullopt;
  return rw.conditions().Of(source->tensor) == rw.conditions().Of({reader, kControlPort}) ? source : std::nullopt;
}

// Shape(tensor)[axis]
Node& BuildSize(Builder& build, const Symbols::Source& source, DataType dtype) {
  Node& shape = build.Op("Shape", {source.tensor}).SetType("out_type", dtype);
  return build.Op("StridedSlice", {shape, build.Ints({source.axis}), build.Ints({source.axis + 1}), build.Ints({1})})
      .SetInt("shrink_axis_mask", 1);
}

bool MeasuresSource(Output size, const Symbols::Source& source) {
  return size->Is("StridedSlice") && size->input(0)->Is("Shape") && size->input(0)->input(0) == source.tensor;
}

// Each layer measures its own input. Measured where it first appears, a size is the same node for them all.
void MeasureSizeAtSource(Node& node, Rewriter& rw) {
  const DataType dtype = OutputType(node).value_or(tensorflow::DT_INVALID);
  if (!IsIndexType(dtype) || rw.shapes().RankOf(node) != 0) return;
  const std::vector<int64_t> value = rw.shapes().PartialValue(node);
  const std::optional<Symbols::Source> source = value.empty() ? std::nullopt : SourceOf(value[0], node, rw);
  if (!source || MeasuresSource(node, *source)) return;
  Builder build(rw, node);
  rw.Replace(node, BuildSize(build, *source, dtype));
}

// The same for the shape of a Reshape that has several unknown sizes. It also spells out a -1 among them.
void PackShapeFromSources(Node& node, Rewriter& rw) {
  const Output given = node.input(1);
  if (ConstBehind(given) || given->Is("Shape")) return;
  const Dims shape = rw.shapes().Symbolic(node).value_or(Dims());
  std::vector<std::optional<Symbols::Source>> sources;
  bool already = given->Is("Pack") && given->inputs().size() == shape.size();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto& source = sources.emplace_back(SourceOf(shape[axis], node, rw));
    if (shape[axis] > std::numeric_limits<int32_t>::max() || (shape[axis] < 0 && !source)) return;
    already =
        already && (source ? MeasuresSource(given->input(axis), *source) : IsScalar(given->input(axis), shape[axis]));
  }
  if (already || AsConstantShape(shape)) return;
  Builder build(rw, node);
  std::vector<Output> sizes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    sizes.push_back(sources[axis] ? BuildSize(build, *sources[axis], tensorflow::DT_INT32) : build.Int(shape[axis]));
  }
  rw.Replace(node, build.Op("Reshape", {node.input(0), build.Op("Pack", sizes)}));
}

// Shape(f(x))  =>  Shape(x), where f keeps the shape
void MeasureEarlier(Node& node, Rewriter& rw) {
  constexpr int kMostHops = 64;
  Output earliest = node.input(0);
  const auto is_alike = [&](const Output& input) {
    const PartialShape shape = rw.shapes().Symbolic(input);
    return shape && shape == rw.shapes().Symbolic(earliest) && !IsReference(input) && OutputType(input);
  };
  for (int hop = 0; hop < kMostHops && !earliest->fed(); ++hop) {
    if (!IsUnary(*earliest) && !IsBinary(*earliest) && !earliest->IsAnyOf({"BiasAdd", "Softmax"})) break;
    const auto alike = std::find_if(earliest->inputs().begin(), earliest->inputs().end(), is_alike);
    if (alike == earliest->inputs().end()) break;
    earliest = *alike;
  }
  if (earliest != node.input(0)) rw.Replace(node, Builder(rw, node).Op("Shape", {earliest}).CopyAttr(node, "out_type"));
}

}  // namespace

Rules ShapeArithmeticRules() {
  return {
      {"make_shape_constant",
       {"Reshape"},
       "Gives a Reshape a constant shape where one size at most is unknown, and no other is 0.",
       MakeShapeConstant},
      {"measure_size_at_source",
       {"StridedSlice", "GatherV2", "Prod", "Squeeze", "Reshape", "Mul", "FloorDiv"},
       "Measures an unknown size once, where it first appears.",
       MeasureSizeAtSource},
      {"pack_shape_from_sources",
       {"Reshape"},
       "Builds a shape with several unknown sizes straight from those measurements.",
       PackShapeFromSources},
      {"measure_earlier", {"Shape"}, "Takes a shape before the elementwise ops that keep it.", MeasureEarlier},
  };
}

}  // namespace graph_transforms
