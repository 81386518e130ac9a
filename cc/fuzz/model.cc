// The model reader, and then the writer and the transforms that need no kernels.
#include "cc/freeze/prepare.h"
#include "cc/graph/reader.h"
#include "cc/graph/writer.h"
#include "cc/inspect/summary.h"
#include "cc/io/read_model.h"
#include "cc/pipeline/driver.h"
#include "cc/runtime/kernels.h"

using namespace graph_transforms;

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const QuietTensorFlow quiet;
  static const Pipeline pipeline(
      "inline_partitionedcall remove_device add_default_attributes remove_nodes(op=Identity, op=Assert) "
      "rename_attribute(old_attribute_name=dtype, new_attribute_name=shape, ignore_errors=true) "
      "merge_duplicate_nodes flatten_atrous_conv backport_concatv2 backport_tensor_array_v3 sparsify_gather "
      "remove_control_dependencies insert_logging(op=Relu) strip_unused_nodes obfuscate_names sort_by_execution_order");
  Model model;
  try {
    model = ReadModelFromBytes(Blob::View({data, size}));
  } catch (const Error&) {
    return 0;
  }
  // What was read can be written and read again, and is then the same.
  const std::string written = WriteGraph(*model.graph).ToString();
  if (EncodedSize(*model.graph) != written.size()) abort();
  if (WriteGraph(*ReadGraph(Blob::View(written))).ToString() != written) abort();
  try {
    Report report;
    Summarize(model, {});
    PrepareModel(model, {}, report);
    pipeline.Run(*model.graph, report);
    WriteGraph(*model.graph);
  } catch (const Error&) {
  }
  return 0;
}
