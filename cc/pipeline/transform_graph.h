// The whole job, as the commands and the Python module ask for it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/graph/rope.h"
#include "cc/pipeline/report.h"

namespace graph_transforms {

inline constexpr char kDefaultTransforms[] = "optimize_for_inference";

struct Request {
  std::string in_graph;
  std::string out_graph;
  std::vector<std::string> inputs, outputs;
  std::string transforms = kDefaultTransforms;
  std::string signature;
  std::vector<std::string> tags;
  std::string output_format = "graph_def";
  bool output_as_text = false;
  bool verify = false;
  std::string verify_inputs;
  std::optional<double> verify_tolerance;
  std::vector<std::string> load_library;
  // Called as each transform starts.
  std::function<void(std::string_view name)> announce;
};

// Reads `in_graph`, transforms it, and writes `out_graph`, which is left as it was on any failure.
Report TransformFile(const Request& request);

// The same, but returns the result as a binary GraphDef.
Rope TransformFileToGraphDef(const Request& request, Report& report);

// From a GraphDef to a GraphDef. `inputs` and `outputs` are lists with commas. The result refers to `graph_def`.
Rope TransformGraph(const Blob& graph_def, std::string_view inputs, std::string_view outputs,
                    std::string_view transforms, Report& report);

}  // namespace graph_transforms
