// The transforms string, with the checks of its parameters.
#include "cc/pipeline/driver.h"

using namespace graph_transforms;

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    const Pipeline pipeline({data, size});
  } catch (const Error&) {
  }
  return 0;
}
