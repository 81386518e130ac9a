#include "cc/io/model.h"

#include <algorithm>

namespace graph_transforms {
namespace {

using tensorflow::TensorInfo;
using Visit = absl::FunctionRef<void(const std::string&, std::string&, TensorInfo*)>;

void ForEachPart(const std::string& label, TensorInfo& info, Visit visit) {
  if (info.has_coo_sparse()) {
    TensorInfo::CooSparse& sparse = *info.mutable_coo_sparse();
    visit(label + "/indices", *sparse.mutable_indices_tensor_name(), nullptr);
    visit(label + "/values", *sparse.mutable_values_tensor_name(), nullptr);
    visit(label + "/dense_shape", *sparse.mutable_dense_shape_tensor_name(), nullptr);
  } else if (info.has_composite_tensor()) {
    auto& parts = *info.mutable_composite_tensor()->mutable_components();
    for (int i = 0; i < parts.size(); ++i) ForEachPart(absl::StrCat(label, "/", i), parts[i], visit);
  } else {
    visit(label, *info.mutable_name(), &info);
  }
}

}  // namespace

Checkpoint& Model::OpenCheckpoint() {
  if (!checkpoint) checkpoint = std::make_unique<Checkpoint>(restore->checkpoint);
  return *checkpoint;
}

bool Model::LeadsOutside(const Path& path) const {
  namespace fs = std::filesystem;
  // Model caches link every file of a model into one other folder.
  const Path store = fs::weakly_canonical(folder / "saved_model.pb").parent_path();
  return !IsWithin(path, folder) && fs::canonical(path).parent_path() != store;
}

Path Model::PathOf(const Asset& asset) const {
  if (!asset.source.empty()) return asset.source;
  const Path name = asset.name, path = folder / "assets" / name;
  const auto leaves = [&] {
    return Invalid("asset '", asset.name, "' leads out of the model's folder '", folder.native(), "'");
  };
  if (name.is_absolute() || std::count(name.begin(), name.end(), "..") > 0) throw leaves();
  if (!IsFile(path)) throw NotFound("the model's asset '", path.native(), "' is missing");
  if (LeadsOutside(path)) throw leaves();
  return path;
}

void ForEachTensor(google::protobuf::Map<std::string, TensorInfo>& tensors, Visit visit) {
  std::vector<std::string> keys;
  for (const auto& [key, info] : tensors) keys.push_back(key);
  std::sort(keys.begin(), keys.end());
  for (const std::string& key : keys) ForEachPart(key, tensors[key], visit);
}

}  // namespace graph_transforms
