// What the `max_error` parameter does: quantizes every layer as far as the outputs allow.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "cc/pipeline/registry.h"

namespace graph_transforms {

enum class Form {
  kAsked,    // As the parameters say. This is tried only for all layers at once.
  kSmall,    // The same, with any refinement that costs next to nothing.
  kCareful,  // Larger but more exact: float16 weights, or a layer whose result stays in float.
  kFloat,    // Untouched.
};

// What is quantized, or spared, as one.
struct Layer {
  const Node* node;
  // The larger this is, the sooner the search looks at the layer.
  double suspicion = 0;
  // The bytes that its weights take in each form. A layer need not have a careful one.
  int64_t small_bytes = 0;
  std::optional<int64_t> careful_bytes = {};
  int64_t float_bytes = 0;
};

// Gives each layer its form, in the transform's graph or in a copy. Nodes have the same ids in both.
using ApplyForms = absl::FunctionRef<void(Rewriter& rw, const std::vector<Form>& forms)>;

Parameter MaxErrorParameter();

// Applies the smallest forms that keep the error within the step's limit, if it has one, and reports the layers that
// were spared. `careful` completes "it stays ...".
void QuantizeWithinLimit(TransformFuncContext& context, Rewriter& rw, const std::vector<Layer>& layers,
                         ApplyForms apply, std::string_view careful = {});

}  // namespace graph_transforms
