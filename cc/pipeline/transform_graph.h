// The library's entry points, which the commands and Python call: read a model, transform it, and give the result.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/graph/rope.h"
#include "cc/io/files.h"
#include "cc/pipeline/options.h"
#include "cc/pipeline/report.h"

namespace graph_transforms {

struct Request : Options {
  // With `verify` unset: verifies the model whatever that costs, and only warns if it cannot be checked.
  bool always_try_to_verify = false;
  // Where relative paths in `transforms` start from, if not the working folder.
  std::string transforms_folder;
  // Called as each transform starts.
  std::function<void(std::string_view name)> announce;
  // Called over and over during a long task.
  std::function<void(std::string_view task, double share_done)> show_progress;
};

// Reads `in_graph`, transforms it, and writes `out_graph`, which is left as it was on any failure.
Report TransformFile(const Request& request);

// Every file that the result of `request` depends on, starting with the one that holds the graph.
std::vector<Path> FilesReadBy(const Request& request);
// Those that its options, transforms and plugins name.
std::vector<Path> FilesBesidesModel(Request request);

// As TransformFile, but returns the result as a binary GraphDef.
Rope TransformFileToGraphDef(const Request& request, Report& report);

// From a GraphDef to a GraphDef. `inputs` and `outputs` are lists with commas. The result refers to `graph_def`.
Rope TransformGraph(const Blob& graph_def, std::string_view inputs, std::string_view outputs,
                    std::string_view transforms, Report& report);

}  // namespace graph_transforms
