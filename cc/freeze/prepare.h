// Turns a model as it was saved into the frozen graph that transforms work on.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cc/io/model.h"
#include "cc/rewrite/remarks.h"

namespace graph_transforms {

// Which part of a model is wanted.
struct Selection {
  std::vector<std::string> inputs, outputs;  // Each is TENSOR or KEY=TENSOR.
  std::string signature;
  bool all_signatures = false;
  std::vector<std::string> input_shapes = {};  // Each is NAME:SIZES.
  Path checkpoint = {};                        // In place of the model's own.
  bool moving_averages = false;
  bool to_deploy = false;  // The result must run with nothing but itself.
};

// The model before freezing and transforms, for verification. Its inputs and outputs already have their final names.
struct Original {
  OwnedGraph graph;
  std::optional<Restore> restore;
  std::vector<std::string> init_ops;
  std::vector<Asset> assets;
  std::string checkpoint_stamp = {};

  // Running the original reads its checkpoint again, which training may have replaced since.
  bool HasItsCheckpoint() const { return !restore || StampOfCheckpoint(restore->checkpoint) == checkpoint_stamp; }
};

// Sets the graph's interface. A SavedModel or checkpoint is also cut to that and inlined, but keeps its variables.
void SelectPart(Model& model, const Selection& selection, Remarks& remarks, Original* original = nullptr);

// SelectPart, and then freezes.
void PrepareModel(Model& model, const Selection& selection, Remarks& remarks, Original* original = nullptr);

}  // namespace graph_transforms
