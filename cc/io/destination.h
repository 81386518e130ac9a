// Checks on the output path, so that writing a result never destroys the input or unrelated files.
#pragma once

#include "cc/io/files.h"
#include "cc/io/model.h"
#include "cc/io/staged.h"

namespace graph_transforms {

// Refuses a name such as model.tflite, which promises a format that only a converter writes.
void RefuseNameOfAnotherFormat(const Path& out);

// Refuses to write over the model at `in`. Only a GraphDef may be replaced by its own result.
void RefuseToDestroyInput(const Path& in, const Path& out);
void RefuseToDestroyCheckpoint(const Path& checkpoint, const Path& out);
void RefuseToDestroy(const std::vector<Path>& files, const Path& out);

// Refuses a folder that holds more than a SavedModel. This early check ignores assets; ReplaceSavedModel checks them.
void CheckSavedModelDestination(const Path& folder);

// Commits the SavedModel, unless that would delete a file that is not part of the one in `folder`.
void ReplaceSavedModel(Staged& staged, const Path& folder);

// Moves a finished GraphDef file or SavedModel within its file system, as safely as if it had been written there.
// A link at the destination is replaced. Calling RecoverFromKilledRuns is left to the caller, who has many to move.
void MoveIntoPlace(const Path& result, const Path& destination);

}  // namespace graph_transforms
