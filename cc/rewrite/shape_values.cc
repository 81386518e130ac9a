// The part of Shapes that follows the values of small integer tensors, of which some elements may be symbols.
#include <algorithm>

#include "cc/rewrite/op_kinds.h"
#include "cc/rewrite/shapes.h"

namespace graph_transforms {
namespace {

// Says nothing of a value with a number that does not fit in 32 bits, as a Cast would change it.
void SetValue(Fact& fact, DataType dtype, const Dims& dims, absl::Span<const int64_t> elements) {
  const auto too_large = [](int64_t value) { return value != static_cast<int32_t>(value); };
  if (std::any_of(elements.begin(), elements.end(), too_large)) return;
  fact = {dims, Tensor::OfInts(dtype, dims, elements), std::any_of(elements.begin(), elements.end(), IsSymbol)};
}

// Whether the value is one of integers, none of which could be mistaken for a symbol.
bool IsFollowed(const Fact& fact) {
  if (!fact.value || !IsIndexType(fact.value->dtype())) return false;
  const std::vector<int64_t> elements = fact.value->Ints();
  return fact.partial || std::none_of(elements.begin(), elements.end(), IsSymbol);
}

// Whether the op only moves the elements of this input about, so that its kernel can be run on symbols.
bool MovesElementsOf(const Node& node, int slot) {
  if (node.Is("Pack")) return true;
  if (node.Is("ConcatV2")) return slot + 1 < node.input_count();
  if (node.IsAnyOf({"Concat", "Split"})) return slot > 0;
  if (node.Is("Cast")) return IsIndexType(node.attr("DstT").type());
  return slot == 0 && node.IsAnyOf({"Identity", "StridedSlice", "Slice", "Gather", "GatherV2", "Unpack", "SplitV",
                                    "Reshape", "Squeeze", "ExpandDims"});
}

std::optional<int64_t> Compute(const Node& node, int64_t a, int64_t b) {
  int64_t result;
  bool overflows = false;
  if (IsAdd(node)) {
    overflows = __builtin_add_overflow(a, b, &result);
  } else if (node.Is("Sub")) {
    overflows = __builtin_sub_overflow(a, b, &result);
  } else if (node.Is("Mul")) {
    overflows = __builtin_mul_overflow(a, b, &result);
  } else if (node.IsAnyOf({"Maximum", "Minimum"})) {
    result = node.Is("Maximum") ? std::max(a, b) : std::min(a, b);
  } else if (b > 0) {
    const int64_t remainder = (a % b + b) % b;
    result = node.Is("FloorMod") ? remainder : a / b - (a % b < 0);
  } else {
    return std::nullopt;
  }
  return overflows || IsSymbol(result) ? std::nullopt : std::optional(result);
}

}  // namespace

void Shapes::Measure(const Node& node, const PartialShape& shape, Fact& result) {
  const DataType dtype = node.Is("Rank") ? tensorflow::DT_INT32 : node.attr("out_type").type();
  if (!shape || !IsIndexType(dtype)) return;
  const int64_t rank = shape->size();
  if (node.Is("Rank")) return SetValue(result, dtype, {}, {rank});
  if (node.Is("Size")) return SetValue(result, dtype, {}, {symbols_.Product(*shape)});
  SetValue(result, dtype, {rank}, *shape);
}

void Shapes::FollowArithmetic(const Node& node, Inputs inputs, Fact& result) {
  if (inputs.size() != 2 || !IsFollowed(*inputs[0]) || !IsFollowed(*inputs[1]) || !result.shape) return;
  const Dims dims = *result.shape;
  const DataType dtype = inputs[0]->value->dtype();
  const std::vector<int64_t> a = inputs[0]->value->Ints(), b = inputs[1]->value->Ints();
  if (node.Is("Prod")) {
    const bool sizes = std::all_of(a.begin(), a.end(), [&](int64_t value) { return symbols_.IsSize(value); });
    if (sizes && ElementCount(dims) == 1) SetValue(result, dtype, dims, {symbols_.Product(a)});
    return;
  }
  const size_t count = ElementCount(dims);
  if ((a.size() != count && a.size() != 1) || (b.size() != count && b.size() != 1)) return;
  std::vector<int64_t> elements;
  for (size_t i = 0; i < count; ++i) {
    const int64_t x = a[i % a.size()], y = b[i % b.size()];
    const std::optional<int64_t> element =
        IsSymbol(x) || IsSymbol(y) ? symbols_.Apply(node.op(), x, y) : Compute(node, x, y);
    if (!element) return;
    elements.push_back(*element);
  }
  SetValue(result, dtype, dims, elements);
}

void Shapes::FollowValues(const Node& node, Inputs inputs, Facts& outputs) {
  if (IsAdd(node) || node.IsAnyOf({"Sub", "Mul", "FloorDiv", "FloorMod", "Maximum", "Minimum", "Prod"})) {
    return FollowArithmetic(node, inputs, outputs[0]);
  }
  std::vector<Tensor> values;
  bool moves = false;
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    const Fact& input = *inputs[slot];
    const bool moved = MovesElementsOf(node, slot);
    moves |= moved;
    if (IsFollowed(input) && (!input.partial || moved)) {
      values.push_back(*input.value);
    } else if (moved && node.Is("Pack") && input.shape == Dims() && IsIndexType(node.attr("T").type())) {
      values.push_back(Tensor::OfInts(node.attr("T").type(), {}, {symbols_.NewNumber()}));
    } else {
      return;
    }
  }
  // Cutting a large number to 32 bits might give what looks like a symbol.
  if (!moves || (node.Is("Cast") && !inputs[0]->partial)) return;
  const auto results = evaluator_.Run(node, values, kMostFollowedElements * sizeof(int64_t));
  for (size_t port = 0; results.ok() && port < outputs.size(); ++port) {
    const Tensor& value = (*results)[port];
    SetValue(outputs[port], value.dtype(), value.dims(), value.Ints());
  }
}

}  // namespace graph_transforms
