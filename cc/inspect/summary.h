// What summarize_graph tells about a model.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cc/io/read_model.h"

namespace graph_transforms {

struct Summary {
  struct TensorEntry {
    std::string name;
    DataType dtype;
    bool has_shape;
    PartialShape shape;
  };
  struct OutputEntry {
    std::string name, op;
  };

  std::vector<TensorEntry> inputs, variables;
  bool variables_are_saved = false;  // Otherwise the graph runs only if they are fed.
  std::vector<OutputEntry> outputs;
  int64_t const_parameters = 0, variable_parameters = 0, control_edges = 0;
  std::map<std::string, int64_t> devices, ops;
  std::map<std::string, int64_t> weight_bytes;  // By type.
  double zero_share = 0;                        // Among the elements of float constants.
  DanglingEdges dangling;
};

// A SavedModel is cut to a signature and inlined. Variables stay variables.
Model ReadModelToSummarize(const std::string& path, const std::string& signature, const std::vector<std::string>& tags,
                           DanglingEdges& dangling);

Summary Summarize(const Model& model, const DanglingEdges& dangling);
void RefuseDanglingEdges(const Summary& summary);
std::string ToJson(const Summary& summary);

}  // namespace graph_transforms
