#include "cc/runtime/kernels.h"

#include <dlfcn.h>

#include <filesystem>
#include <mutex>

#include "absl/log/globals.h"
#include "cc/graph/op.h"
#include "cc/tensor/error.h"
#include "tensorflow/core/framework/op.h"

namespace tensorflow {
// Exported by the wheel, which ships no header for it.
absl::Status LoadDynamicLibrary(const char* path, void** library, const void** op_list, size_t* op_list_size);
}  // namespace tensorflow

namespace graph_transforms {
namespace {

std::mutex quiet_mutex;
int quiet_count = 0;
absl::LogSeverityAtLeast level_to_restore;

const OpDef* FindRegisteredOp(std::string_view name) {
  const OpDef* def = nullptr;
  return tensorflow::OpRegistry::Global()->LookUpOpDef(std::string(name), &def).ok() ? def : nullptr;
}

[[maybe_unused]] const auto lookup_is_set = find_custom_op = FindRegisteredOp;

std::filesystem::path TensorFlowFolder() {
  Dl_info framework;
  dladdr(reinterpret_cast<void*>(&tensorflow::OpRegistry::Global), &framework);
  return std::filesystem::canonical(framework.dli_fname).parent_path();
}

}  // namespace

void LoadKernels() {
  static const std::string problem = [] {
    const std::filesystem::path library = TensorFlowFolder() / "libtensorflow_cc.so.2";
    return dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL) ? "" : dlerror();
  }();
  if (!problem.empty()) throw Failure("cannot load TensorFlow's kernels: ", problem, ". Reinstall tensorflow");
}

void LoadOpLibrary(const std::string& path) {
  LoadKernels();
  // TensorFlow's own loader turns a clash between op names into a status; a bare dlopen would abort.
  void* library;
  const void* op_list;
  size_t op_list_size;
  const std::string absolute = std::filesystem::absolute(path);
  ThrowIfError(tensorflow::LoadDynamicLibrary(absolute.c_str(), &library, &op_list, &op_list_size),
               absl::StrCat("cannot load the op library '", path, "'"));
  free(const_cast<void*>(op_list));
}

QuietTensorFlow::QuietTensorFlow() {
  const std::lock_guard lock(quiet_mutex);
  if (quiet_count++ > 0) return;
  level_to_restore = absl::MinLogLevel();
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
}

QuietTensorFlow::~QuietTensorFlow() {
  const std::lock_guard lock(quiet_mutex);
  if (--quiet_count == 0) absl::SetMinLogLevel(level_to_restore);
}

}  // namespace graph_transforms
