// Chooses a SavedModel's signatures, and keeps them in step with the graph's interface.
#pragma once

#include <string>
#include <vector>

#include "cc/io/model.h"
#include "cc/rewrite/remarks.h"

namespace graph_transforms {

// What one signature feeds and fetches.
struct Ends {
  std::vector<std::string> inputs, outputs;
};

Output SignatureTensor(const Graph& graph, std::string_view name);
// As a signature has it: always with the port.
std::string SignatureSpelling(Output output);

// Keeps only the signature `key`. With no key it keeps all if `keep_all`, and otherwise the default or only one.
void ChooseSignatures(Model& model, const std::string& key, bool keep_all);

// Gives the signature's input for this tensor, if it has one, another key.
void RenameInputKey(tensorflow::SignatureDef& signature, const std::string& tensor, const std::string& key);

std::vector<Ends> EndsOfSignatures(Model& model);

// Makes the signatures' inputs placeholders, unless another signature computes them.
void CutAtSignatureInputs(Model& model);

// Brings the signatures up to date with the transformed graph: a tensor that was renamed has its new name as its key.
// A model that has none gets one from its interface.
void FinishSignatures(Model& model, Remarks& remarks);

}  // namespace graph_transforms
