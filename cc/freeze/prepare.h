// From a model as it was saved to the frozen graph that transforms work on.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cc/io/model.h"
#include "cc/rewrite/remarks.h"

namespace graph_transforms {

// Which part of a model is wanted.
struct Selection {
  std::vector<std::string> inputs, outputs;
  std::string signature;
  bool all_signatures = false;
};

// The model before freezing and transforms, under the names that its inputs and outputs have afterwards.
struct Original {
  std::unique_ptr<Graph> graph;
  std::optional<Restore> restore;
  std::vector<std::string> init_ops;
  std::vector<Asset> assets;
};

// Sets the graph's interface. A SavedModel or checkpoint is also cut to that and inlined, but keeps its variables.
void SelectPart(Model& model, const Selection& selection, Remarks& remarks, Original* original = nullptr);

// SelectPart, and then freezes.
void PrepareModel(Model& model, const Selection& selection, Remarks& remarks, Original* original = nullptr);

}  // namespace graph_transforms
