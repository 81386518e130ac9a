// A build step: prints the definitions of TensorFlow's ops as C++ initialisers for op.cc, sorted by name. With them
// compiled in, only work that runs a kernel or a shape function has to load libtensorflow_cc.
#include <iostream>

#include "absl/strings/escaping.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_def_util.h"

int main() {
  tensorflow::OpList ops;
  tensorflow::OpRegistry::Global()->Export(/*include_internal=*/true, &ops);
  for (tensorflow::OpDef& op : *ops.mutable_op()) {
    tensorflow::RemoveDescriptionsFromOpDef(&op);
    std::cout << "{\"" << op.name() << "\"sv, \"" << absl::CEscape(op.SerializeAsString()) << "\"sv},\n";
  }
}
