// Decides which checkpoint entry each variable is loaded from. The choice is written into the graph as a saver, so that
// freezing and verification load the same values.
#pragma once

#include "cc/io/model.h"

namespace graph_transforms {

// Takes the weights from the checkpoint at `path`. A model of kind kGraphDef becomes one of kind kCheckpoint.
void UseCheckpoint(Model& model, const Path& path);

// Adds a saver if the model names none. A variable gets the entry that a saver in the graph gives it, or the entry with
// its own name, or, if it is a partition, its slice of the whole variable's entry.
void AddSaverIfMissing(Model& model);

// Makes the saver load the exponential moving average of each variable that has one. Refuses if none has.
void LoadMovingAverages(Model& model);

}  // namespace graph_transforms
