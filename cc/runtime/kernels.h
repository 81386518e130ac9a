// Loads TensorFlow's kernels and libraries of custom ops, and silences its logging.
#pragma once

#include <string>
#include <vector>

namespace graph_transforms {

// Loads libtensorflow_cc, which holds the kernels and shape functions. It takes longer than most transforms do.
void LoadKernels();

// Whether TensorFlow uses oneDNN in this process, by its own choice for the processor or by TF_ENABLE_ONEDNN_OPTS.
bool UsesOneDnn();

// Loads a library of custom ops.
void LoadOpLibrary(const std::string& path);

// The libraries from which this process may have custom ops, whether LoadOpLibrary or tf.load_op_library loaded them.
std::vector<std::string> LoadedOpLibraries();

// While one of these exists TensorFlow logs nothing: its failures reach the user through our own messages.
class QuietTensorFlow {
 public:
  QuietTensorFlow();
  QuietTensorFlow(const QuietTensorFlow&) = delete;
  ~QuietTensorFlow();
};

}  // namespace graph_transforms
