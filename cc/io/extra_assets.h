// Copies a SavedModel's assets.extra: files that no graph reads, such as TensorFlow Serving's warm-up requests.
#pragma once

#include "cc/io/model.h"
#include "cc/rewrite/remarks.h"

namespace graph_transforms {

// Copies them into the SavedModel in `folder`, with the contents of links, and without the warm-up requests that the
// model's signatures no longer answer.
void CopyExtraAssets(const Model& model, const Path& folder, Remarks& remarks);

}  // namespace graph_transforms
