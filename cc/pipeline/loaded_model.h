// LoadedModel: a model and its report, with the steps that load, check and write it. TransformFile takes each step
// once, and EditableModel whenever its user asks.
#pragma once

#include "absl/time/time.h"
#include "cc/freeze/prepare.h"
#include "cc/pipeline/driver.h"
#include "cc/pipeline/transform_graph.h"

namespace graph_transforms {

// Refuses an output path that `request` cannot write, or that would overwrite a file which `source` reads.
void CheckDestination(const Request& request, const Request& source);

struct LoadedModel {
  // Reads `in_graph`, or else `graph_def`, and freezes it for the pipeline. `original` may be null.
  static LoadedModel Load(const Request& request, const Pipeline& pipeline, Original* original,
                          const Blob& graph_def = {});

  // The last checks before it is verified and written.
  void Finish(const Request& request);

  // These two adapt the model to the output format, so it cannot be used afterwards.
  void Write(const Request& request, absl::Time start_of_run);
  Rope Encode();

  Model model;
  Report report;
  // Whether the result must run with nothing but itself.
  bool to_deploy = false;
};

}  // namespace graph_transforms
