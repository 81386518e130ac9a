// From a saved_model.pb, through freezing, to a written SavedModel. The variable MODEL_FOLDER names a scratch copy of a
// SavedModel, whose graph is replaced by each input and whose other files stay.
#include <fstream>

#include "cc/pipeline/transform_graph.h"

using namespace graph_transforms;

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  Request request;
  request.in_graph = getenv("MODEL_FOLDER");
  request.out_graph = request.in_graph + ".out";
  request.output_format = "saved_model";
  request.transforms = "inline_partitionedcall strip_unused_nodes";
  std::ofstream(request.in_graph + "/saved_model.pb", std::ios::binary).write(data, size);
  try {
    TransformFile(request);
  } catch (const Error&) {
  }
  std::filesystem::remove_all(request.out_graph);
  return 0;
}
