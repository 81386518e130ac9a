// Report: the record of a run, with its sizes, steps and verification, which is printed or written as JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cc/inspect/largest_weights.h"
#include "cc/inspect/stats.h"
#include "cc/rewrite/remarks.h"
#include "cc/verify/verification.h"

namespace graph_transforms {

// A layer whose pruning mask was multiplied in.
struct MaskedLayer {
  std::string name;
  int64_t values;
  int64_t zeros;
};

struct Report : Remarks {
  struct Step {
    std::string name;
    double seconds;
    int64_t edits;
    std::optional<std::string> error;      // One that ignore_errors let pass.
    std::map<std::string, int64_t> rules;  // How often each rule rewrote something.
  };

  std::string in_graph, out_graph;
  std::string input_format, output_format;
  std::vector<std::string> inputs, outputs, initializers;
  Stats before, after;
  std::vector<Weight> largest_weights;  // Of the result.
  std::vector<Step> steps;
  std::vector<MaskedLayer> masked;
  std::optional<Verification> verification;
  double seconds = 0;
};

std::string ToJson(const Report& report);

}  // namespace graph_transforms
