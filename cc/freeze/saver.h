// Which entry of a checkpoint each variable gets. That is written into the graph as a saver, so that freezing and the
// original that verification runs load the same values.
#pragma once

#include "cc/io/model.h"

namespace graph_transforms {

// Takes the weights from the checkpoint that `path` stands for. A GraphDef is from then on a checkpoint's graph.
void UseCheckpoint(Model& model, const Path& path);

// For a model that names no saver. A variable gets the entry that a saver in the graph gives it, or the one of its own
// name, or its share of the one that it is a part of.
void AddSaverIfMissing(Model& model);

// Makes the saver load the exponential moving average of each variable that has one. Refuses if none has.
void LoadMovingAverages(Model& model);

}  // namespace graph_transforms
