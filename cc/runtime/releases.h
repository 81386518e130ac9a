// What differs between the releases of TensorFlow that we build against, and between the protobufs inside them.
#pragma once

#include <string>
#include <string_view>

#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/stubs/common.h"

namespace graph_transforms {

// Stops or resumes TensorFlow's logging. Calls must alternate, and must not overlap.
void MuteLogs(bool mute);

// dlopen for libtensorflow_cc, without what it logs as it loads.
void* OpenKernelLibrary(const char* path);

// Receives the errors of protobuf's text parser.
class TextErrors : public google::protobuf::io::ErrorCollector {
 public:
  virtual void Report(int line, int column, std::string_view message) = 0;

#if GOOGLE_PROTOBUF_VERSION < 4022000  // Until TensorFlow 2.19.
  using Text = std::string;            // What the parser takes.
  void AddError(int line, int column, const std::string& message) final { Report(line, column, message); }
#else
  using Text = std::string_view;
  void RecordError(int line, int column, absl::string_view message) final { Report(line, column, message); }
#endif
};

}  // namespace graph_transforms
