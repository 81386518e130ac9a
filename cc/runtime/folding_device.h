// The TensorFlow device on which the Evaluator runs kernels to fold constants.
#pragma once

#include <memory>

#include "tensorflow/core/framework/device.h"
#include "tsl/platform/threadpool.h"

namespace graph_transforms {

// A CPU device that computes on the calling thread, with a limit on memory.
class FoldingDevice : public tensorflow::Device {
 public:
  // While one exists, this thread's kernels cannot allocate much more than their results and inputs could need.
  class Limit {
   public:
    Limit(int64_t result_bytes, absl::Span<const tensorflow::Tensor> inputs);
    Limit(const Limit&) = delete;
    ~Limit();
  };

  FoldingDevice();
  ~FoldingDevice() override;

  absl::Status Sync() override { return absl::OkStatus(); }
  tensorflow::Allocator* GetAllocator(tensorflow::AllocatorAttributes) override;

 private:
  tsl::thread::ThreadPool pool_;
  CpuWorkerThreads workers_;
  std::unique_ptr<Eigen::ThreadPoolDevice> eigen_;
};

}  // namespace graph_transforms
