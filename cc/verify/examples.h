// Makes up inputs for a model that takes serialised tf.Example or tf.SequenceExample records.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cc/graph/graph.h"

namespace graph_transforms {

struct Feature {
  std::string key;
  DataType dtype;
  int64_t count;     // Of its values.
  bool in_sequence;  // It is a list of features, one for each step.
};

// The features that the graph parses out of each placeholder, by the placeholder's name.
std::map<std::string, std::vector<Feature>> FeaturesOfInputs(const Graph& graph);

std::string EncodeExample(const std::vector<Feature>& features, absl::FunctionRef<Tensor(const Feature&)> values);

}  // namespace graph_transforms
