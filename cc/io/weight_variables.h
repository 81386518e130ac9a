// Stores the large weights of a SavedModel as read-only variables. TensorFlow copies a graph and its constants many
// times while it loads and optimises it, but reads a variable once.
#pragma once

#include <string>
#include <vector>

#include "cc/graph/graph.h"
#include "tensorflow/core/protobuf/meta_graph.pb.h"

namespace graph_transforms {

struct WeightVariable {
  Node* handle;
  std::string key;  // In the checkpoint.
  Tensor value;
};

// Gives `meta` a saver that restores nothing yet, and returns its nodes: the checkpoint's path, and what loaders run.
std::pair<Node&, Node&> AddSaver(Graph& graph, tensorflow::MetaGraphDef& meta);

// Makes each large constant a variable, unless they are small together, and gives `meta` a saver that restores them.
std::vector<WeightVariable> MoveWeightsToVariables(Graph& graph, tensorflow::MetaGraphDef& meta);

}  // namespace graph_transforms
