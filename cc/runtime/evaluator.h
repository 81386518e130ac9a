#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "cc/graph/graph.h"

namespace graph_transforms {

// What is known about a tensor without running the graph.
struct Fact {
  // Marks the unknown elements of a partly known integer value, such as a shape with an unknown batch size.
  static constexpr int64_t kUnknown = std::numeric_limits<int32_t>::min();

  PartialShape shape;
  std::optional<Tensor> value;
  bool partial = false;
};

// Applies TensorFlow's own shape functions and CPU kernels to one node at a time.
// A failure is a returned status and never a crash: nodes are checked against their op before anything runs.
class Evaluator {
 public:
  explicit Evaluator(const Graph& graph);
  ~Evaluator();

  // Whether the node has the inputs and attributes that its op asks for.
  absl::Status Validate(const Node& node);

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
