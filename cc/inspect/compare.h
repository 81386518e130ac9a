// Finds the first structural difference between two models, for compare_graphs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cc/io/model.h"

namespace graph_transforms {

// A SavedModel or checkpoint is frozen, so that its weights are compared too.
Model ReadModelToCompare(const std::string& path, const std::string& signature, const std::vector<std::string>& tags);

// The first difference between the graphs' nodes, which are paired by name, or else between their functions.
std::optional<std::string> FirstDifference(const Graph& actual, const Graph& expected);

}  // namespace graph_transforms
