// The log that freeze_requantization_ranges reads.
#include "cc/io/range_log.h"

#include "cc/io/formats.h"
#include "cc/tensor/error.h"

using namespace graph_transforms;

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    ParseRangeLog(TextOf(Blob::View({data, size})));
  } catch (const Error&) {
  }
  return 0;
}
