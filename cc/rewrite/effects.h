// The side effects of nodes, which decide whether they may be folded, merged or dropped.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "cc/graph/graph.h"
#include "cc/graph/order.h"

namespace graph_transforms {

// From least to most.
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
  // The greatest among the node and all that it depends on.
  Effect UpTo(Node& node);
  // The greatest in the graph.
  Effect Anywhere(const Graph& graph);

 private:
  Effect OfFunction(const Function& function);

  const Library& library_;
  absl::flat_hash_map<const Op*, Effect> of_op_;
  absl::flat_hash_map<const Function*, Effect> of_function_;
  std::optional<Effect> anywhere_;
  int call_depth_ = 0;
  PostOrder walk_;
  NodeMap<Effect> up_to_;
};

// InplaceAdd and its relatives write into their input, though their definitions do not say so.
bool MayUpdateInPlace(const Graph& graph);
// Marks each node whose result they may write into, so that it is neither folded, merged nor bypassed.
void MarkTensorsUpdatedInPlace(Graph& graph);

// Reading a reference variable copies nothing, so `v * 1` is how a graph keeps the value from before an update. While
// this exists, each node that first computes from a variable which the outputs update is left alone by the rules.
class SnapshotsOfVariables {
 public:
  explicit SnapshotsOfVariables(Graph& graph);
  SnapshotsOfVariables(const SnapshotsOfVariables&) = delete;
  ~SnapshotsOfVariables();

 private:
  std::vector<Node*> marked_;
};

// Functions nested deeper than this are treated as opaque.
inline constexpr int kDeepestCall = 100;

}  // namespace graph_transforms
