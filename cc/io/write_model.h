// Writes a model as a GraphDef or a SavedModel.
#pragma once

#include "cc/graph/rope.h"
#include "cc/io/model.h"
#include "cc/rewrite/remarks.h"

namespace graph_transforms {

// These refuse a graph that is too large for a GraphDef, with advice.
size_t CheckGraphDefSize(const Graph& graph);
Rope EncodeGraphDef(const Graph& graph);
// Returns the size of the file.
size_t WriteGraphDef(const Graph& graph, const Path& path, bool as_text, Remarks& remarks);

// Writes the model's graph, signatures and assets, and returns their size. With `inline_weights` it is one plain
// graph; otherwise it is in the form that starts fastest.
size_t WriteSavedModel(const Model& model, const Path& folder, bool inline_weights, Remarks& remarks);

}  // namespace graph_transforms
