// Finds the first structural difference between two models, for compare_graphs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cc/io/model.h"

namespace graph_transforms {

// A SavedModel or checkpoint is frozen, so that its weights are compared too.
Model ReadModelToCompare(const std::string& path, const std::string& signature, const std::vector<std::string>& tags);

// The first difference between the models' nodes, functions or assets, which are paired by name.
std::optional<std::string> FirstDifference(const Model& actual, const Model& expected);

}  // namespace graph_transforms
