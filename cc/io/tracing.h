// Models that only Python can open. It traces them into a SavedModel in the temporary folder, which is then read.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cc/io/staged.h"

namespace graph_transforms {

// Set by the Python module. Writes the SavedModel to `folder`, or returns why it cannot.
inline std::optional<std::string> (*trace_in_python)(const Path& model, const Path& folder) = nullptr;

// Whether the path is "<Class object>", which Python gives for a live model.
bool NamesLiveModel(const Path& path);
// Whether the path names a live model, or is that of a .keras or .h5 file.
bool NeedsTracing(const Path& path);

struct Trace {
  explicit Trace(const Path& model);

  Workspace workspace;
  Path saved_model;
};

}  // namespace graph_transforms
