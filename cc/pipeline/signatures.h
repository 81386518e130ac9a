// Between a SavedModel's signatures and the graph's interface.
#pragma once

#include <string>
#include <vector>

#include "cc/io/model.h"

namespace graph_transforms {

// What one signature feeds and fetches.
struct Ends {
  std::vector<std::string> inputs, outputs;
};

// Drops the signatures other than `key`. With no key it keeps them all, or else the default or only one.
void ChooseSignatures(Model& model, const std::string& key, bool keep_all);

std::vector<Ends> EndsOfSignatures(Model& model);

// Renames, or adds, a node for each tensor of each signature, so that it bears the tensor's key as its name.
void NameNodesAfterKeys(Model& model);

// Makes the signatures' inputs placeholders, unless another signature computes them.
void CutAtSignatureInputs(Model& model);

// Brings the signatures up to date with the transformed graph. A model that has none gets one from its interface.
void FinishSignatures(Model& model);

}  // namespace graph_transforms
