#pragma once

#include "cc/graph/rope.h"
#include "cc/io/model.h"

namespace graph_transforms {

// These refuse a graph that is too large for a GraphDef, with advice.
size_t CheckGraphDefSize(const Graph& graph);
Rope EncodeGraphDef(const Graph& graph);
// Returns the size of the file.
size_t WriteGraphDef(const Graph& graph, const Path& path, bool as_text);

// Refuses a destination that WriteSavedModel could not replace without losing something.
void CheckSavedModelDestination(const Path& folder);

// Writes the model's graph, signatures and assets, and returns their size. If the graph is too large for a protobuf,
// its large constants go to variables/.
size_t WriteSavedModel(const Model& model, const Path& folder);

}  // namespace graph_transforms
