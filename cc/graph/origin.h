// Finds where a tensor's value comes from, by looking through nodes such as Identity that only pass it on.
#pragma once

#include "absl/functional/function_ref.h"
#include "cc/graph/graph.h"

namespace graph_transforms {

// Which nodes to look through.
enum class Behind {
  // Identity nodes. The origin can stand in for the tensor, given the control inputs of the nodes on the way.
  kIdentities,
  // Also IdentityN, Switch and the Enter of a loop constant. The origin has the same value as the tensor whenever
  // the tensor has one, but may be outside its loop or branch.
  kControlFlow,
};

// Calls `passed` on each node on the way. It stops at a node that is fed, as that may get any value.
Output OriginOf(Output tensor, Behind what = Behind::kIdentities, absl::FunctionRef<void(Node&)> passed = [](Node&) {});

// The Const that is the tensor's origin, unless the caller can feed it; or null.
Node* ConstBehind(Output tensor, Behind what = Behind::kIdentities);

}  // namespace graph_transforms
