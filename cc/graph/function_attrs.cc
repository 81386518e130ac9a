#include "cc/graph/function_attrs.h"

#include <algorithm>

#include "cc/graph/proto.h"
#include "tensorflow/core/framework/function.pb.h"

namespace graph_transforms {
namespace {

bool HaveSameTypes(const OpDef& a, const OpDef& b) {
  const auto same = [](const auto& x, const auto& y) {
    return std::equal(x.begin(), x.end(), y.begin(), y.end(), [](auto& p, auto& q) { return p.type() == q.type(); });
  };
  return same(a.input_arg(), b.input_arg()) && same(a.output_arg(), b.output_arg());
}

}  // namespace

AttrValue FunctionAttr(const Function& function, std::string_view key) {
  wire::Reader reader(function.encoded().view());
  for (wire::Field field; reader.Next(field);) {
    if (field.Is(tensorflow::FunctionDef::kAttrFieldNumber) && wire::Find(field.payload, wire::kMapKey) == key) {
      return Parse<AttrValue>(wire::Find(field.payload, wire::kMapValue));
    }
  }
  return {};
}

const Function& CpuImplementationOf(const Function& function, const Library& library) {
  const auto device = [](const Function& each) { return FunctionAttr(each, "api_preferred_device").s(); };
  const auto purpose = [](const Function& each) { return FunctionAttr(each, "api_implements").s(); };
  const std::string wanted = purpose(function);
  if (wanted.empty() || device(function) == "CPU") return function;
  for (const auto& sibling : library.functions()) {
    if (!HaveSameTypes(sibling->signature(), function.signature())) continue;
    if (purpose(*sibling) == wanted && device(*sibling) == "CPU") return *sibling;
  }
  return function;
}

}  // namespace graph_transforms
