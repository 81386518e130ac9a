// Corrects a TensorFlow 2 SavedModel's graph where it differs from what tf.saved_model.load would run.
#pragma once

#include "cc/io/model.h"

namespace graph_transforms {

// TensorFlow 2 loads a SavedModel through its Python objects, and in two cases the graph alone does not mean the same:
// Keras 3 saves copies of the variables that its signatures read, and an anonymous table is made once, on loading,
// where the graph would make it anew on each run. This makes the graph say what the objects do.
void MatchGraphToObjects(Model& model);

}  // namespace graph_transforms
