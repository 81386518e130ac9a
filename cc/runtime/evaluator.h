// Evaluator: infers the output shapes of a single node, or computes its outputs, within this process.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "cc/graph/graph.h"

namespace graph_transforms {

// Numbers from here up to -2^30 are symbols: they stand for unknown integers, and equal symbols for equal ones.
inline constexpr int64_t kFirstSymbol = std::numeric_limits<int32_t>::min();
inline bool IsSymbol(int64_t value) { return value >= kFirstSymbol && value < kFirstSymbol / 2; }

// What is known about a tensor without running the graph.
struct Fact {
  PartialShape shape;  // Its unknown sizes are symbols.
  std::optional<Tensor> value;
  bool partial = false;  // Whether some elements of the value are symbols, as in a shape with an unknown batch size.
};

// Applies TensorFlow's own shape functions and CPU kernels to one node at a time.
// A failure is a returned status and never a crash: nodes are checked against their op before anything runs.
class Evaluator {
 public:
  explicit Evaluator(const Graph& graph);
  ~Evaluator();

  // Whether the node has the inputs and attributes that its op asks for.
  absl::Status Validate(const Node& node);

  // A size that comes from an input keeps its symbol, and any other unknown size is -1. In a partial value, -1 stands
  // for any size.
  absl::StatusOr<std::vector<PartialShape>> InferShapes(const Node& node, absl::Span<const Fact* const> inputs);

  // For a node without effects. Results of over `max_bytes` in all are refused, if possible before they are computed.
  // Kernels run on one thread, so that results do not depend on the number of cores.
  absl::StatusOr<std::vector<Tensor>> Run(const Node& node, absl::Span<const Tensor> inputs, int64_t max_bytes);

  // Copies the value of a large Const, once, to where kernels can read it in place.
  static void AlignValue(Node& constant);

 private:
  class Impl;
  Impl& impl();

  const Graph& graph_;
  std::unique_ptr<Impl> impl_;
};

}  // namespace graph_transforms
