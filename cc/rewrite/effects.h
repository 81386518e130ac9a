#pragma once

#include "absl/container/flat_hash_map.h"
#include "cc/graph/graph.h"
#include "cc/graph/order.h"

namespace graph_transforms {

// What running a node does besides computing its outputs from its inputs, from least to most.
enum class Effect : char {
  kNone,
  kDebug,  // It checks or prints.
  kRead,   // Its result depends on state, as with a variable's value or a random number.
  kWrite,  // It changes state, or is an unknown op, which might.
};

bool IsDebugOp(const Node& node);

class Effects {
 public:
  explicit Effects(const Library& library) : library_(library) {}

  // Of the node itself, with the functions that it calls.
  Effect Of(const Node& node);
  // The greatest among the node and all that it waits for.
  Effect UpTo(Node& node);

 private:
  Effect OfFunction(const Function& function);

  const Library& library_;
  absl::flat_hash_map<const Op*, Effect> of_op_;
  absl::flat_hash_map<const Function*, Effect> of_function_;
  int call_depth_ = 0;
  PostOrder walk_;
  NodeMap<Effect> up_to_;
};

// Functions nested deeper than this are treated as opaque.
inline constexpr int kDeepestCall = 100;

}  // namespace graph_transforms
