#include "cc/passes/site_constants.h"

#include <algorithm>

namespace graph_transforms {
namespace {

bool IsLarge(const Node& constant) {
  constexpr size_t kLargeBytes = 4 << 10;
  return constant.stored_bytes() >= kLargeBytes;
}

PartialShape ShapeOfConstant(const Node& constant) {
  return ShapeOf(constant.attr(kValueAttr).tensor().tensor_shape());
}

// Handing it on to a loop's next step does not count.
bool IsRead(const Node& argument) {
  const auto reads = [](const Use& use) { return !use.is_control() && !use.reader->Is("_Retval"); };
  return std::any_of(argument.uses().begin(), argument.uses().end(), reads);
}

bool HaveSameValue(const Node& a, const Node& b) {
  return a.FindAttr(kValueAttr) == b.FindAttr(kValueAttr) && a.content() == b.content();
}

}  // namespace

const Node* ConstantToPassIn(const CallSite& site, int index) {
  const Node* constant = ConstBehind(site.argument(index));
  if (!constant || !IsLarge(*constant)) return constant;
  int readers = 0;
  for (int function = 0; function < site.function_count(); ++function) {
    readers += IsRead(*site.function(function).body().arguments[index]);
  }
  return readers <= 1 && IsPrivateConstant(site.argument(index), site.node()) ? constant : nullptr;
}

void SiteConstants::PassIn(bool with_weights) {
  const CallSite& site = editor_.site();
  for (int index = 0; index < site.argument_count(); ++index) {
    const Node* constant = ConstantToPassIn(site, index);
    if (!constant || !editor_.IsInvariant(index)) continue;
    if (!with_weights && IsFloat(constant->attr("dtype").type()) && ShapeOfConstant(*constant) != Dims()) continue;
    // tf2onnx makes both of these int64, so they can be compared with each other alone.
    const auto& tested = editor_.bodies()[CallSite::kCondition].arguments;
    if (site.is_loop() && index == kStepLimit && IsRead(*tested[kStepCount])) continue;
    PassIn(index, *constant);
  }
}

void SiteConstants::PassIn(int index, const Node& constant) {
  for (size_t function = 0; function < editor_.bodies().size(); ++function) {
    FunctionBody& body = editor_.bodies()[function];
    Node& copy = body.graph->Add(absl::StrCat(body.arguments[index]->name(), "/value"), "Const");
    copy.CopyAttr(constant, "dtype").CopyAttr(constant, kValueAttr);
    editor_.ReplaceArgument(function, index, copy);
    sources_[function][copy] = index;
  }
}

void SiteConstants::LiftWeights() {
  Node& site = editor_.site().node();
  for (size_t function = 0; function < editor_.bodies().size(); ++function) {
    FunctionBody& body = editor_.bodies()[function];
    for (Node* constant : body.graph->Nodes()) {
      if (!constant->Is("Const") || !IsLarge(*constant) || !constant->controls().empty()) continue;
      std::optional<int> index = sources_[function][*constant];
      if (!index || !HaveSameValue(*constant, *ConstBehind(editor_.argument(*index)))) {
        Node& weights = rw_.AddNode(site, absl::StrCat(site.name(), "/", constant->name()), "Const", {});
        weights.CopyAttr(*constant, "dtype").CopyAttr(*constant, kValueAttr);
        rw_.KeepInsideWith(weights, site);
        index = editor_.AddArgument("weights", weights, ShapeOfConstant(weights));
      }
      constant->MoveReaders([&](int) { return Output(*body.arguments[*index]); });
    }
  }
}

}  // namespace graph_transforms
