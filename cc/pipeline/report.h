// What a run did.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cc/graph/graph.h"
#include "cc/passes/masks.h"

namespace graph_transforms {

struct Stats {
  int64_t nodes = 0;
  int64_t bytes = 0;
  std::map<std::string, int64_t> ops;

  static Stats Of(const Graph& graph, int64_t bytes);
};

struct Verification {
  // A mismatch is an Error, so a model that has not passed could not be checked.
  std::optional<std::string> why_not_verified;
  double tolerance = 0;
  std::map<std::string, double> errors;  // By output.
};

struct Report {
  struct Step {
    std::string name;
    double seconds;
    int64_t edits;
    std::optional<std::string> error;  // One that ignore_errors let pass.
  };
  struct Declined {
    std::string transform, node, reason;
  };

  std::string input_format, output_format;
  std::vector<std::string> inputs, outputs, initializers;
  Stats before, after;
  std::vector<Step> steps;
  std::vector<Declined> declined;
  std::vector<std::string> notes, warnings;
  std::vector<MaskedLayer> masked;
  std::optional<Verification> verification;
  double seconds = 0;
};

std::string ToJson(const Report& report);

}  // namespace graph_transforms
