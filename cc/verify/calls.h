// Call: the tensors to feed and fetch in one run of a model. There is one for each signature, or one for the interface.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cc/freeze/signatures.h"
#include "cc/verify/sample_inputs.h"

namespace graph_transforms {

// Tensors go by the names that they have in the reference graph.
struct Call {
  std::vector<InputSpec> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> targets;  // Listed outputs that have no tensor. They run once, first.
  std::vector<std::string> absent;   // Listed outputs that only a transform makes.
  bool feeds_inner_tensor = false;

  Ends ends() const;
};

// The calls of `reference` that match the interface of `result`, which is the same graph or was made from it.
std::vector<Call> CallsOf(const Graph& reference, const Graph& result, Model& model);

// Finds the input that each array is for, by its name or signature key, and converts it. Refuses one that does not
// fit, and a name that may be a misspelling.
std::map<std::string, Tensor> MatchToInputs(const std::map<std::string, Tensor>& arrays, const std::vector<Call>& calls,
                                            Model& model);

// One call that does the work of several, none of which may feed an inner tensor.
Call Merged(absl::Span<const Call> calls);

}  // namespace graph_transforms
