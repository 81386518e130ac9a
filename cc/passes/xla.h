// Tells which functions XLA compiles (jit_compile=True), and whether they would behave the same without it.
//
// XLA has its own random numbers, clamps indices that plain kernels refuse, and accepts more shapes and strides. A
// function that may rely on any of that must not be inlined.
#pragma once

#include "absl/container/flat_hash_set.h"
#include "cc/graph/graph.h"

namespace graph_transforms {

bool IsCompiledByXla(const Node& call, const Function& function);

// The functions that the graph runs under XLA, with all that they call. Plain kernels must not evaluate any of them.
absl::flat_hash_set<const Function*> FunctionsCompiledByXla(const Graph& graph);

// The first node of the function, or of one that it calls, that may behave otherwise without XLA; or null.
const Node* NodeThatMayNeedXla(const Function& function, const Library& library);

// Whether the function holds one Conv2D, and besides only rearranges its operands and its result. This is how Keras
// wraps a grouped convolution. Plain kernels run that too, unless TensorFlow gets to fuse it with a BiasAdd.
bool OnlyConvolves(const Function& function);

}  // namespace graph_transforms
