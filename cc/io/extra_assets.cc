#include "cc/io/extra_assets.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "cc/graph/wire.h"

namespace graph_transforms {
namespace {

namespace fs = std::filesystem;
using tensorflow::SignatureDef;

constexpr char kWarmUpFile[] = "assets.extra/tf_serving_warmup_requests";

// Field numbers in TensorFlow Serving's messages, which the TensorFlow wheel does not have.
enum PredictionLog { kClassifyLog = 2, kRegressLog = 3, kMultiInferenceLog = 4, kPredictLog = 6, kStreamedLog = 7 };
constexpr int kRequest = 1, kTasks = 1, kModelSpec = 1, kSignatureName = 3, kInputs = 2, kOutputFilter = 3;

const SignatureDef* SignatureAskedFor(const Model& model, std::string_view request) {
  const std::string key(wire::Find(wire::Find(request, kModelSpec), kSignatureName));
  const auto found = model.signatures.find(key.empty() ? kDefaultSignature : key);
  return found == model.signatures.end() ? nullptr : &found->second;
}

bool FitsPredictRequest(const SignatureDef& signature, std::string_view request) {
  std::set<std::string> fed;
  wire::Reader reader(request);
  for (wire::Field field; reader.Next(field);) {
    if (field.Is(kOutputFilter) && !signature.outputs().contains(std::string(field.payload))) return false;
    if (field.Is(kInputs)) fed.emplace(wire::Find(field.payload, wire::kMapKey));
  }
  for (const auto& [key, info] : signature.inputs()) {
    if (fed.erase(key) == 0 && !signature.defaults().contains(key)) return false;
  }
  return fed.empty();
}

bool Answers(const Model& model, std::string_view prediction_log) {
  wire::Reader logs(prediction_log);
  for (wire::Field log; logs.Next(log);) {
    const bool predicts = log.Is(kPredictLog) || log.Is(kStreamedLog);
    if (predicts || log.Is(kClassifyLog) || log.Is(kRegressLog)) {
      const std::string_view request = wire::Find(log.payload, kRequest);
      const SignatureDef* signature = SignatureAskedFor(model, request);
      if (!signature || (predicts && !FitsPredictRequest(*signature, request))) return false;
    } else if (log.Is(kMultiInferenceLog)) {
      wire::Reader tasks(wire::Find(log.payload, kRequest));
      for (wire::Field task; tasks.Next(task);) {
        if (task.Is(kTasks) && !SignatureAskedFor(model, task.payload)) return false;
      }
    }
  }
  return true;
}

// TensorFlow Serving refuses to load a model when one of its warm-up requests fails.
Blob WithoutStaleRequests(const Model& model, const Blob& file, Remarks& remarks) try {
  constexpr size_t kHeader = 12, kFooter = 4;  // A TFRecord has its length and a checksum first, and a checksum last.
  std::string kept;
  int dropped = 0;
  for (std::string_view rest = file.view(); !rest.empty();) {
    uint64_t length;
    if (rest.size() < kHeader + kFooter) throw wire::Damaged();
    std::memcpy(&length, rest.data(), sizeof length);
    if (length > rest.size() - kHeader - kFooter) throw wire::Damaged();
    const std::string_view record = rest.substr(0, kHeader + length + kFooter);
    Answers(model, record.substr(kHeader, length)) ? void(kept += record) : void(++dropped);
    rest.remove_prefix(record.size());
  }
  if (dropped > 0) {
    remarks.notes.push_back(absl::StrCat("left out ", dropped, " of the requests in ", kWarmUpFile,
                                         ", for a signature, input or output that the result does not have"));
  }
  return Blob(std::move(kept));
} catch (const Error&) {
  return file;  // Not in a form that we know, so not ours to edit.
}

// `above` holds the folders on the way to `name`.
void Copy(const Model& model, const Path& name, const Path& folder, std::vector<Path> above, Remarks& remarks) {
  const Path from = model.folder / name;
  if (!IsFile(from) && !IsFolder(from))
    throw Invalid("'", from.native(), "' is neither a file nor a link to one; remove it");
  if (model.LeadsOutside(from)) {
    throw Invalid("'", from.native(), "' is a link that leads out of the model's folder; replace it by a copy");
  }
  if (IsFile(from)) {
    const Blob contents = name == kWarmUpFile ? WithoutStaleRequests(model, ReadFile(from), remarks) : ReadFile(from);
    return WritePart(folder / name, [&](Rope& out) { out.Append(contents); });
  }
  if (std::any_of(above.begin(), above.end(), [&](const Path& outer) { return IsWithin(outer, from); }))
    throw Invalid("'", from.native(), "' is a link to a folder that holds it; remove it");
  above.push_back(from);
  fs::create_directories(folder / name);
  for (const Path& entry : fs::directory_iterator(from)) Copy(model, name / entry.filename(), folder, above, remarks);
}

}  // namespace

void CopyExtraAssets(const Model& model, const Path& folder, Remarks& remarks) {
  if (model.HasExtraAssets()) Copy(model, "assets.extra", folder, {}, remarks);
}

}  // namespace graph_transforms
