// Edits to a whole model, which keep its interface, signatures and assets in step with its graph.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cc/io/model.h"

namespace graph_transforms {

// A copy with only the default signature, made if there is none. It shares the weights and nothing else, so another
// thread may use it.
Model SeparateCopy(const Model& model);

// Makes these tensors the outputs, each under its key if it has one, and removes what they do not need.
void SetOutputs(Model& model, const std::vector<std::pair<std::string, Output>>& outputs);

// Feeds outputs of `first` to inputs of `second`, both of which come from SeparateCopy. `links` has the key of the
// output for each input's key. Without links, the only output feeds the only input, or else equal keys pair up.
// The inputs and outputs that are left over are those of the result.
Model Connect(Model first, Model second, std::map<std::string, std::string> links);

}  // namespace graph_transforms
