#include "cc/runtime/kernels.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>
#include <mutex>
#include <set>

#include "absl/strings/match.h"
#include "cc/graph/op.h"
#include "cc/runtime/releases.h"
#include "cc/tensor/error.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/util/port.h"

namespace tensorflow {
// Exported by the wheel, which ships no header for it.
absl::Status LoadDynamicLibrary(const char* path, void** library, const void** op_list, size_t* op_list_size);
}  // namespace tensorflow

namespace graph_transforms {
namespace {

std::mutex quiet_mutex;
int quiet_count = 0;

const OpDef* FindRegisteredOp(std::string_view name) {
  const OpDef* def = nullptr;
  return tensorflow::OpRegistry::Global()->LookUpOpDef(std::string(name), &def).ok() ? def : nullptr;
}

[[maybe_unused]] const auto lookup_is_set = find_custom_op = FindRegisteredOp;

std::mutex libraries_mutex;
std::set<std::string> op_libraries;

Dl_info RegistrySymbol() {
  Dl_info symbol;
  dladdr(reinterpret_cast<void*>(&tensorflow::OpRegistry::Global), &symbol);
  return symbol;
}

std::filesystem::path TensorFlowFolder() {
  return std::filesystem::canonical(RegistrySymbol().dli_fname).parent_path();
}

// Whether a loaded library is linked against TensorFlow, but is neither part of it nor a Python module such as ours.
bool MayHoldCustomOps(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::path file = std::filesystem::canonical(path, ignored);
  if (file.empty() || absl::StartsWith(file.native(), (TensorFlowFolder() / "").native())) return false;
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return false;
  const std::string name = std::filesystem::path(path).filename();
  const std::string module_entry = "PyInit_" + name.substr(0, name.find('.'));
  const bool may = dlsym(library, RegistrySymbol().dli_sname) && !dlsym(library, module_entry.c_str());
  dlclose(library);
  return may;
}

}  // namespace

void LoadKernels() {
  static const std::string problem = [] {
    const std::filesystem::path library = TensorFlowFolder() / "libtensorflow_cc.so.2";
    return OpenKernelLibrary(library.c_str()) ? "" : dlerror();
  }();
  if (!problem.empty()) throw Failure("cannot load TensorFlow's kernels: ", problem, ". Reinstall tensorflow");
}

bool UsesOneDnn() { return tensorflow::IsMklEnabled(); }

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
  const std::lock_guard lock(libraries_mutex);
  op_libraries.insert(absolute);
}

std::vector<std::string> LoadedOpLibraries() {
  std::vector<std::string> loaded;
  const auto note = [](dl_phdr_info* library, size_t, void* list) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(note, &loaded);
  const std::lock_guard lock(libraries_mutex);
  for (const std::string& path : loaded) {
    if (MayHoldCustomOps(path)) op_libraries.insert(std::filesystem::absolute(path));
  }
  return {op_libraries.begin(), op_libraries.end()};
}

QuietTensorFlow::QuietTensorFlow() {
  const std::lock_guard lock(quiet_mutex);
  if (quiet_count++ == 0) MuteLogs(true);
}

QuietTensorFlow::~QuietTensorFlow() {
  const std::lock_guard lock(quiet_mutex);
  if (--quiet_count == 0) MuteLogs(false);
}

}  // namespace graph_transforms
