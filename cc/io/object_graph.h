// Adds a TensorFlow 2 object graph to a SavedModel that is being written, so that it loads faster in Python.
//
// tf.saved_model.load takes a plain graph apart once for each signature, which is slow. So a SavedModel has both: the
// graph for sessions, and for that loader a function for each signature, which shares the graph's weights.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cc/io/weight_variables.h"

namespace graph_transforms {

inline constexpr char kObjectsCheckpointKey[] = "_CHECKPOINTABLE_OBJECT_GRAPH";

// Adds the objects to `meta` and their functions to the graph's library, and returns what the checkpoint must hold
// under the key above. If functions cannot stand for the signatures, it does nothing, and the loader uses the graph.
std::optional<std::string> AddObjectGraph(Graph& graph, const std::vector<WeightVariable>& weights,
                                          tensorflow::MetaGraphDef& meta);

// Keras exports one function under two signatures, and also as the attribute `serve`, by which TensorFlow Lite knows
// to convert it only once. The objects of such a model get that attribute too.
bool IsMarkedAsKerasExport(const tensorflow::MetaGraphDef& meta);

}  // namespace graph_transforms
