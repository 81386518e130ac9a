#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

std::optional<Tensor> ParseElements(DataType dtype, const std::string& text) {
  if (dtype == tensorflow::DT_STRING) return Tensor({1}, {text});
  std::vector<double> floats;
  std::vector<int64_t> integers;
  for (std::string_view word : absl::StrSplit(text, ',')) {
    bool flag = false;
    const bool parsed = IsFloat(dtype)                 ? absl::SimpleAtod(word, &floats.emplace_back())
                        : dtype == tensorflow::DT_BOOL ? absl::SimpleAtob(absl::StripAsciiWhitespace(word), &flag)
                                                       : absl::SimpleAtoi(word, &integers.emplace_back());
    if (!parsed) return std::nullopt;
    if (dtype == tensorflow::DT_BOOL) integers.push_back(flag);
  }
  if (IsFloat(dtype)) return Tensor::OfFloats(dtype, {static_cast<int64_t>(floats.size())}, floats);
  const Tensor value = Tensor::OfInts(dtype, {static_cast<int64_t>(integers.size())}, integers);
  return value.Ints() == integers ? std::optional(value) : std::nullopt;
}

// One element fills a known shape. An unknown size is taken from the number of elements.
Tensor ValueFor(const Node& placeholder, const std::string& text) {
  const DataType dtype = placeholder.attr("dtype").type();
  const PartialShape shape = DeclaredShape(placeholder);
  const auto misfit = [&] {
    return Invalid("'", text, "' is not a value for '", placeholder.name(), "', which is ", TypeName(dtype),
                   ShapeString(shape));
  };
  const std::optional<Tensor> elements = ParseElements(dtype, text);
  if (!elements) throw misfit();
  const int64_t given = elements->size();
  Dims dims = shape ? *shape : given == 1 ? Dims() : Dims{given};
  if (const auto open = std::find(dims.begin(), dims.end(), -1); open != dims.end()) {
    *open = 1;
    if (ElementCount(dims) > 0) *open = std::max<int64_t>(1, given / ElementCount(dims));
  }
  const int64_t count = ElementCount(dims), element_size = ElementSize(dtype);
  if (count <= 0 || (given != count && given != 1) || count > Tensor::kLargestExpansion / 32) throw misfit();
  if (dtype == tensorflow::DT_STRING) return {dims, std::vector(count, text)};
  return {dtype, dims, Blob::Padded(elements->bytes().ToString(), element_size, count * element_size)};
}

void FreezeInputs(TransformFuncContext& context, Rewriter& rw) {
  const std::vector<std::string> names = context.Strings("name"), values = context.Strings("value");
  if (names.size() != values.size()) throw Invalid("give one 'value' for each 'name'");
  for (size_t i = 0; i < names.size(); ++i) {
    Node& node = rw.graph().Get(TensorName::Parse(names[i]).node, "placeholder");
    if (!IsAnyPlaceholder(node)) throw Invalid("'", node.name(), "' is a ", node.op(), ", not a placeholder");
    const Tensor value = ValueFor(node, values[i]);
    const std::vector<Output> old_default = node.CopyInputs();
    rw.BecomeConst(node, value);
    for (const Output& input : old_default) rw.RemoveIfUnused(*input);
    rw.graph().interface().FreezeInput(node, value);
  }
}

REGISTER_GRAPH_TRANSFORM("freeze_inputs", FreezeInputs)
    .Help("Pins a placeholder, such as a training flag, to a constant. It is then no longer an input.")
    .Takes(Parameter::String("name", "The placeholder.").Required().Repeated())
    .Takes(Parameter::String("value", "The value for each `name`, in order: `false`, `1.0` or `\"1,2,3\"`.")
               .Required()
               .Repeated());

}  // namespace
}  // namespace graph_transforms
