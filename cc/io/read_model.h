// Reads a model, in any of the supported formats, into a Model.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "cc/graph/reader.h"
#include "cc/io/model.h"

namespace graph_transforms {

// Reads a GraphDef file, a SavedModel or a checkpoint as it was saved, or a Keras file or live model as Python
// traces it. `tags` choose among a SavedModel's graphs.
// For `dangling`, see ReadGraph.
Model ReadModel(const Path& path, const std::vector<std::string>& tags = {}, DanglingEdges* dangling = nullptr);

// Reads a binary or text GraphDef from memory.
Model ReadModelFromBytes(const Blob& bytes);

// Every file that ReadModel, and what follows it, may read.
std::vector<Path> ModelFiles(const Path& path);

}  // namespace graph_transforms
