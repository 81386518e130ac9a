// What a graph says about where it was made. Nothing that it computes depends on this.
#pragma once

#include <string>
#include <string_view>

#include "cc/graph/graph.h"

namespace graph_transforms {

// Drops stack traces and the paths of source files and vocabularies, in functions too.
void DropSourcePaths(Graph& graph);

// Only the vocabularies' paths, which TensorFlow puts in the shared names of tables.
void DropPathsFromTableNames(Graph& graph);

// A name that tells nothing of `text`, but differs when that does: graphs that share a session must not come to share
// a table or a function.
std::string OpaqueName(std::string_view text);

}  // namespace graph_transforms
