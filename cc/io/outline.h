// Copies part of a graph into a function: the reverse of inlining.
#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cc/graph/graph.h"
#include "tensorflow/core/framework/function.pb.h"

namespace graph_transforms {

struct Outline {
  tensorflow::FunctionDef function;  // With no name. Equal computations have equal functions.
  std::vector<Node*> captures;       // The arguments that follow the inputs.
};

// The function from the placeholders `inputs` to `results`, of which those with kControlPort are only run. Any node on
// the way for which `is_captured` holds becomes a further argument. Gives nothing if a function cannot hold the nodes.
std::optional<Outline> OutlineFunction(const std::vector<Node*>& inputs, const std::vector<Output>& results,
                                       absl::FunctionRef<bool(const Node&)> is_captured);

}  // namespace graph_transforms
