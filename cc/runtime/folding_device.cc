#define EIGEN_USE_THREADS

#include "cc/runtime/folding_device.h"

#include <cstdlib>
#include <limits>

#include "unsupported/Eigen/CXX11/Tensor"

namespace graph_transforms {
namespace {

constexpr double kNoLimit = std::numeric_limits<double>::infinity();
thread_local double largest_allocation = kNoLimit;

class LimitedAllocator : public tensorflow::Allocator {
 public:
  std::string Name() override { return "folding"; }
  void* AllocateRaw(size_t alignment, size_t size) override {
    void* memory = nullptr;
    return size <= largest_allocation && posix_memalign(&memory, alignment, size) == 0 ? memory : nullptr;
  }
  void DeallocateRaw(void* memory) override { free(memory); }
};

// Costs no thread, and leaves each task under the caller's memory limit and floating-point mode.
class CallingThread : public tsl::thread::ThreadPoolInterface {
 public:
  void Schedule(std::function<void()> task) override { task(); }
  int NumThreads() const override { return 1; }
  int CurrentThreadId() const override { return -1; }  // Not one of the pool's own.
};

CallingThread* TheCallingThread() {
  static auto* thread = new CallingThread;
  return thread;
}

tensorflow::DeviceAttributes CpuAttributes() {
  tensorflow::DeviceAttributes attributes;
  attributes.set_name("/job:localhost/replica:0/task:0/device:CPU:0");
  attributes.set_device_type(tensorflow::DEVICE_CPU);
  return attributes;
}

}  // namespace

FoldingDevice::Limit::Limit(int64_t result_bytes, absl::Span<const tensorflow::Tensor> inputs) {
  constexpr double kScratchBytes = 64 << 20;
  largest_allocation = kScratchBytes + result_bytes;
  for (const tensorflow::Tensor& input : inputs) largest_allocation += 2.0 * input.TotalBytes();
}

FoldingDevice::Limit::~Limit() { largest_allocation = kNoLimit; }

FoldingDevice::FoldingDevice()
    : Device(tsl::Env::Default(), CpuAttributes()),
      pool_(TheCallingThread()),
      workers_{1, &pool_},
      eigen_(std::make_unique<Eigen::ThreadPoolDevice>(pool_.AsEigenThreadPool(), 1)) {
  set_tensorflow_cpu_worker_threads(&workers_);
  set_eigen_cpu_device(eigen_.get());
}

FoldingDevice::~FoldingDevice() = default;

tensorflow::Allocator* FoldingDevice::GetAllocator(tensorflow::AllocatorAttributes) {
  // Results outlive the device.
  static auto* allocator = new LimitedAllocator;
  return allocator;
}

}  // namespace graph_transforms
