#include "cc/rewrite/loop.h"

namespace graph_transforms {

std::optional<int64_t> ConstantScalar(Output tensor) {
  const std::optional<Tensor> value = ConstantOf(tensor);
  if (!value || value->rank() != 0 || value->Ints().empty()) return std::nullopt;
  return value->Ints().front();
}

std::optional<Loop> Loop::Of(Node& node) {
  const std::optional<CallSite> site = EditableSite(node);
  if (!site || !site->is_loop()) return std::nullopt;
  return Loop(*site);
}

std::optional<int> Loop::VariableOf(Output inner) const {
  const Node& origin = *OriginOf(inner);
  if (!origin.Is("_Arg")) return std::nullopt;
  return origin.attr("index").i();
}

std::vector<Node*> Loop::FinalReaders(int variable) const {
  std::vector<Node*> readers;
  for (const Use& use : node().uses()) {
    if (use.port == variable) readers.push_back(use.reader);
  }
  return readers;
}

std::optional<Output> Loop::Fixed(Output inner) const {
  if (Node* constant = ConstBehind(inner)) return *constant;
  const std::optional<int> variable = VariableOf(inner);
  if (!variable || !IsInvariant(*variable)) return std::nullopt;
  return site_.argument(*variable);
}

PartialShape Loop::ShapeOfFixed(Rewriter& rw, Output inner) const {
  const std::optional<Output> fixed = Fixed(inner);
  if (!fixed) return std::nullopt;
  if (&(*fixed)->graph() == &node().graph()) return rw.shapes().Of(*fixed);
  return ShapeOf((*fixed)->attr(kValueAttr).tensor().tensor_shape());
}

bool Loop::IsStepNumber(Output inner) const {
  const std::optional<int> variable = VariableOf(inner);
  if (!variable || ConstantScalar(Start(*variable)) != 0) return false;
  const Node& next = *Next(*variable);
  return next.IsAnyOf({"Add", "AddV2"}) && VariableOf(next.input(0)) == variable && ConstantScalar(next.input(1)) == 1;
}

std::optional<Output> Loop::Limit() const {
  const Node& test = *OriginOf(condition_->results[0]->input(0));
  return test.Is("Less") && IsStepNumber(test.input(0)) ? Fixed(test.input(1)) : std::nullopt;
}

bool Loop::CertainlyRuns() const {
  const std::optional<Output> limit = Limit();
  return limit && ConstantScalar(*limit) > 0;
}

Node& Loop::CopyOut(Rewriter& rw, const Node& inner, absl::Span<const Output> inputs) const {
  Node& copy = rw.AddNode(node(), absl::StrCat(node().name(), "/", inner.name()), inner.op(), inputs);
  if (!inner.device().empty()) copy.SetDevice(inner.device());
  copy.CopyAllAttrs(inner);
  copy.RemoveAttr(kColocationAttr);
  rw.KeepInsideWith(copy, node());
  rw.InheritControls(copy, node());
  return copy;
}

Output Loop::Outside(Rewriter& rw, Output inner) const {
  const Output fixed = *Fixed(inner);
  return &fixed.node->graph() == &node().graph() ? fixed : Output(CopyOut(rw, *fixed, {}));
}

}  // namespace graph_transforms
