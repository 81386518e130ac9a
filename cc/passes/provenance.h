// Removes file paths and stack traces that reveal where a graph was made. Its results do not depend on them.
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
