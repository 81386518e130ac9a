// The patterns with which rules recognise a subgraph. They nest like the expression that they look for:
//
//   Output x;
//   if (Match(node, m::Op("Minimum", m::Op("Relu", m::Any(&x)), m::Scalar(6)))) ...
//
// They take the operands of a commutative op in either order, and look through Identity nodes. They never match across
// a listed tensor, and a Const that can be fed is not a constant. After a failed match, ignore the captures.
#pragma once

#include <optional>

#include "cc/rewrite/op_kinds.h"
#include "cc/rewrite/rewriter.h"

namespace graph_transforms {
namespace m {

// A pattern is a function (Output found, bool root) that says whether `found` fits. `root` is true at the top level.

inline auto Any(Output* tensor = nullptr) {
  return [=](Output found, bool) { return !tensor || (*tensor = found, true); };
}

// The tensor that an earlier part of the pattern captured.
inline auto Same(const Output* tensor) {
  return [=](Output found, bool) { return OriginOf(found) == OriginOf(*tensor); };
}

inline auto Const(Output* tensor = nullptr) {
  return [=](Output found, bool root) { return ConstBehind(found) && Any(tensor)(found, root); };
}

inline auto Const(std::optional<Tensor>* value) {
  return [=](Output found, bool) { return (*value = ConstantOf(found)).has_value(); };
}

// Captures the elements of a non-empty integer constant.
inline auto Ints(std::vector<int64_t>* values) {
  return [=](Output found, bool) { return !(*values = ConstantInts(found)).empty(); };
}

inline auto Scalar(double value) {
  return [=](Output found, bool) { return IsScalar(found, value); };
}

// The node that computes a tensor, or null if a pattern may not look inside it.
inline Node* Producer(Output tensor, bool root) {
  bool listed = false;
  if (!root) tensor = OriginOf(tensor, Behind::kIdentities, [&](Node& passed) { listed |= passed.listed(); });
  return tensor.port == 0 && (root || !(listed || tensor->listed())) ? tensor.node : nullptr;
}

// One op, or a test such as IsAdd.
inline bool IsOfKind(const Node& node, std::string_view op) { return node.Is(op); }
inline bool IsOfKind(const Node& node, bool (*test)(const Node&)) { return test(node); }

// The first output of a node of this kind, whose inputs start with ones that fit `operands`.
template <typename Kind, typename... Operands>
auto Op(Kind kind, Operands... operands) {
  return [=](Output found, bool root) {
    const Node* node = Producer(found, root);
    if (!node || !IsOfKind(*node, kind) || node->inputs().size() < sizeof...(Operands)) return false;
    [[maybe_unused]] int slot = 0;
    if ((operands(node->input(slot++), false) && ...)) return true;
    slot = 1;
    return sizeof...(Operands) == 2 && IsCommutative(*node) && (operands(node->input(slot--), false) && ...);
  };
}

// Captures the node that `pattern` matches.
template <typename Pattern>
auto As(Node** node, Pattern pattern) {
  return [=](Output found, bool root) { return (*node = Producer(found, root)) && pattern(found, root); };
}

// Also requires that the tensor has only one reader, so that replacing the reader leaves it unused.
template <typename Pattern>
auto Once(Pattern pattern) {
  return [=](Output found, bool root) {
    bool once = true;
    const auto check = [&](Node& node) { once &= node.SoleDataUse().has_value(); };
    check(*OriginOf(found, Behind::kIdentities, check));
    return once && pattern(found, root);
  };
}

template <typename First, typename Second>
auto Both(First first, Second second) {
  return [=](Output found, bool root) { return first(found, root) && second(found, root); };
}

template <typename... Patterns>
auto OneOf(Patterns... patterns) {
  return [=](Output found, bool root) { return (patterns(found, root) || ...); };
}

}  // namespace m

// For the node that a rule is applied to, which may be listed.
template <typename Pattern>
bool Match(Node& root, Pattern pattern) {
  return pattern(root, /*root=*/true);
}

// For an input of that node. Unlike Match, it does not look inside a listed node.
template <typename Pattern>
bool MatchOperand(Output operand, Pattern pattern) {
  return pattern(operand, /*root=*/false);
}

}  // namespace graph_transforms
