#include "cc/graph/origin.h"

#include "cc/graph/ports.h"

namespace graph_transforms {
namespace {

// Many readers of one long chain would each repeat the search, and missing a rewrite does no harm.
constexpr size_t kMostIdentities = 64;

bool HandsOnInput(Output tensor, Behind what) {
  const Node& node = *tensor;
  if (node.fed()) return false;
  if (node.Is("Identity")) return tensor.port == 0;
  return what == Behind::kControlFlow &&
         (node.IsAnyOf({"RefIdentity", "IdentityN"}) || IsSwitch(node) || (IsEnter(node) && !FeedsLoopVariable(node)));
}

}  // namespace

Output OriginOf(Output tensor, Behind what, absl::FunctionRef<void(Node&)> passed) {
  size_t hops_left = what == Behind::kIdentities ? kMostIdentities : tensor->graph().size();
  for (; hops_left > 0 && HandsOnInput(tensor, what); --hops_left) {
    passed(*tensor);
    tensor = tensor->input(tensor->Is("IdentityN") ? tensor.port : 0);
  }
  return tensor;
}

Node* ConstBehind(Output tensor, Behind what) {
  const Output origin = OriginOf(tensor, what);
  return origin->Is("Const") && origin.port == 0 && !origin->fed() ? origin.node : nullptr;
}

}  // namespace graph_transforms
