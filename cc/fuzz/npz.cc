// The file of --verify_inputs.
#include "cc/io/npz.h"

#include "cc/tensor/error.h"

using namespace graph_transforms;

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    ParseNpz({data, size});
  } catch (const Error&) {
  }
  return 0;
}
