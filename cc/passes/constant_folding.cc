#include "cc/passes/constant_folding.h"

#include <algorithm>

namespace graph_transforms {
namespace {

// A shared constant up to this size is copied rather than referred to.
constexpr size_t kTrivialBytes = 64;

// With more readers than this, a constant is not copied afresh for each kernel that reads it.
constexpr size_t kFewReaders = 4;

bool IsConstant(const Output& edge) { return edge->Is("Const") && !edge->fed() && edge.port == 0; }

// What the folder remembers from one node to the next.
struct Memory {
  int folded = 0;
  NodeMap<bool> partial;  // Whether the node computes a shape of which only a part is known.
};

class Folder {
 public:
  Folder(Rewriter& rw, const FoldingLimits& limits, Memory& memory) : rw_(rw), limits_(limits), memory_(memory) {}

  void Visit(Node& node) {
    if (node.Is("Const") || (node.Is("NoOp") && node.controls().empty())) return rw_.ReleaseWaiters(node);
    const auto inputs = node.inputs();
    if (inputs.empty() || (node.listed() && !node.HasDataReaders())) return;

    const bool excluded = limits_.excluded(node);
    if (node.Is("PlaceholderWithDefault") && !excluded && !node.listed()) {
      if (node.SoleDataUse() && ImportsTable(*node.SoleDataUse()->reader)) return;
      const DataType dtype = node.attr("dtype").type();
      return Visit(rw_.Become(node, "Identity", {node.input(0)}).SetType("T", dtype));
    }
    const auto is_partial = [&](const Output& edge) { return memory_.partial[*edge]; };
    if (IsMeasuring(node) || (!excluded && std::any_of(inputs.begin(), inputs.end(), is_partial))) {
      return FoldWhatShapesTell(node);
    }
    if (excluded || !std::all_of(inputs.begin(), inputs.end(), IsConstant) || IsControlFlow(node)) return;
    if (node.Is("Identity") && inputs.size() == 1) return FoldIdentity(node);
    if (rw_.effects().Of(node) == Effect::kNone && !IsAnyPlaceholder(node)) Evaluate(node);
  }

 private:
  Node& AddResult(Node& node, int port) {
    const int number = memory_.folded++;
    return rw_.graph().Add(absl::StrCat(node.name(), "/_", number, "__cf__", port), "Const", &node);
  }

  void InheritFromOperands(Node& result, Node& node) {
    rw_.InheritControls(result, node);
    for (const Output& operand : node.inputs()) rw_.InheritControls(result, *operand);
  }

  // Moves the readers of each port that has a result, and removes whatever that leaves unused.
  void Replace(Node& node, absl::Span<Node* const> results) {
    node.MoveReaders([&](int port) {
      return static_cast<size_t>(port) < results.size() && results[port] ? Output(*results[port]) : Output(node, port);
    });
    if (node.listed() || node.HasDataReaders()) return;
    const absl::InlinedVector<Output, 4> operands(node.inputs().begin(), node.inputs().end());
    rw_.Dissolve(node);
    for (const Output& operand : operands) {
      if (operand->Is("Const")) rw_.RemoveIfUnused(*operand);
    }
  }

  // Needs no kernel, and keeps the value in the encoding that it has.
  void FoldIdentity(Node& node) {
    Node& source = *node.input(0);
    if (source.stored_bytes() > kTrivialBytes && (node.listed() || !IsPrivateTo(source, node))) {
      rw_.Bypass(node);
      return;
    }
    Node& result = AddResult(node, 0).CopyAttr(source, "dtype").CopyAttr(source, kValueAttr);
    InheritFromOperands(result, node);
    Replace(node, {&result});
  }

  void FoldWhatShapesTell(Node& node) {
    Shapes& shapes = limits_.shapes ? *limits_.shapes : rw_.shapes();
    const int ports = OutputCount(node).value_or(0);
    std::vector<Node*> results(ports);
    for (int port : node.ReadPorts()) {
      if (port >= ports) break;
      memory_.partial[node] |= !shapes.PartialValue({node, port}).empty();
      const std::optional<Tensor> value = shapes.KnownValue({node, port});
      if (!value) continue;
      Node& result = *(results[port] = &AddResult(node, port));
      result.SetValue(*value);
      rw_.StandInFor(result, node);
      if (IsMeasuring(node) && !IsConstant(node.inputs()[port])) rw_.WaitFor(result, node.input(port));
    }
    if (std::any_of(results.begin(), results.end(), [](Node* result) { return result; })) Replace(node, results);
  }

  // The bytes that leave the file along with the node.
  static int64_t BytesFreedBy(const Node& node) {
    if (node.listed()) return 0;
    absl::flat_hash_map<const Node*, size_t> edges;
    int64_t bytes = 0;
    for (const Output& operand : node.inputs()) {
      if (++edges[operand.node] == operand->uses().size() && !operand->listed()) bytes += operand->stored_bytes();
    }
    return bytes;
  }

  void Evaluate(Node& node) {
    absl::InlinedVector<Tensor, 2> operands;
    for (const Output& edge : node.inputs()) {
      if (edge->uses().size() > kFewReaders) Evaluator::AlignValue(*edge);
      std::optional<Tensor> value = edge->value();
      if (!value) return rw_.Decline(node, "the value of '", edge->name(), "' is damaged, or too large to expand");
      operands.push_back(std::move(*value));
    }
    const int64_t limit = std::max(limits_.max_result_bytes, BytesFreedBy(node) + limits_.max_growth_bytes);
    const absl::StatusOr<std::vector<Tensor>> values = rw_.shapes().evaluator().Run(node, operands, limit);
    if (!values.ok()) {
      if (OutputType(node) == tensorflow::DT_VARIANT) return;  // A list is made anew on each run.
      const std::string_view why = values.status().message();
      return rw_.Decline(node, "it is constant, but is not folded: ", why.substr(0, why.find('\n')));
    }
    absl::InlinedVector<Node*, 2> results(values->size());
    for (size_t port : node.ReadPorts()) {
      if (port >= results.size()) break;
      results[port] = &AddResult(node, port);
      results[port]->SetValue((*values)[port]);
      InheritFromOperands(*results[port], node);
    }
    Replace(node, results);
  }

  Rewriter& rw_;
  const FoldingLimits& limits_;
  Memory& memory_;
};

}  // namespace

Rule FoldingRule(const FoldingLimits& limits) {
  auto fold = [&limits, memory = Memory()](Node& node, Rewriter& rw) mutable {
    Folder(rw, limits, memory).Visit(node);
  };
  return {"fold_constants", {}, "Replaces constant expressions, and what static shapes tell, by their values.", fold};
}

}  // namespace graph_transforms
