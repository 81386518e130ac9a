// Detects dropout and batch norms that are still in training mode.
#pragma once

#include <string>
#include <vector>

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// One warning, with its fix, if dropout is live, and one if a batch norm is in training mode.
std::vector<std::string> WarningsAboutTrainingMode(const Graph& graph);

}  // namespace graph_transforms
