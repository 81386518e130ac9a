#include "cc/verify/real_inputs.h"

#include <algorithm>

#include "cc/io/npz.h"
#include "cc/runtime/interrupt.h"

namespace graph_transforms {
namespace {

int64_t SampleCount(const Arrays& arrays) {
  int64_t samples = -1;
  for (const auto& [key, array] : arrays) {
    if (array.rank() > 0) samples = std::max(samples, array.dims()[0]);
  }
  return samples < 0 ? 1 : samples;
}

// Copies some samples into memory. Arrays of another length, such as scalars, go whole into every batch.
Arrays Rows(const Arrays& arrays, int64_t samples, int64_t first, int64_t rows) {
  Arrays batch = arrays;
  for (auto& [key, array] : batch) {
    if (array.rank() == 0 || array.dims()[0] != samples) continue;
    Dims dims = array.dims();
    const int64_t row = array.size() / samples, count = std::max<int64_t>(rows, 1) * row;
    dims[0] = rows;
    if (rows == 0) dims.erase(dims.begin());
    if (array.dtype() == tensorflow::DT_STRING) {
      const absl::Span<const std::string> strings = array.strings().subspan(first * row, count);
      array = {dims, {strings.begin(), strings.end()}};
    } else {
      const size_t size = ElementSize(array.dtype());
      array = {array.dtype(), dims, Blob(array.bytes().Slice(first * row * size, count * size).ToString())};
    }
  }
  return batch;
}

int64_t BytesOf(const Arrays& arrays) {
  int64_t bytes = 0;
  for (const auto& [key, array] : arrays) bytes += array.byte_size();
  return bytes;
}

}  // namespace

RealInputs::RealInputs(const Path& path, std::vector<Call> calls, Model& model)
    : path_(path), calls_(std::move(calls)), model_(model) {}

std::vector<Path> RealInputs::FilesAt(const Path& path) {
  if (!IsFolder(path)) return {path};
  std::vector<Path> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    if (entry.path().extension() == ".npz" && entry.path().filename().native()[0] != '.') files.push_back(entry.path());
  }
  if (files.empty())
    throw Invalid("the folder '", path.native(), "' ", error ? "cannot be read" : "holds no .npz file");
  std::sort(files.begin(), files.end());
  return files;
}

Arrays RealInputs::FeedsFrom(const Arrays& arrays) const {
  const Arrays feeds = MatchToInputs(arrays, calls_, model_);
  // A value that is made up would falsify the ranges.
  std::string missing;
  for (const Call& call : calls_) {
    const auto is_missing = [&](const InputSpec& input) { return !feeds.count(input.name) && !input.default_value; };
    const auto found = std::find_if(call.inputs.begin(), call.inputs.end(), is_missing);
    if (found == call.inputs.end()) return feeds;
    missing = found->name;
  }
  throw Invalid("it has no array for the input '", missing, "'");
}

int64_t RealInputs::RowsPerBatch(const Arrays& arrays, int64_t samples) const {
  // Every activation of a batch is in memory at once.
  constexpr int64_t kMostRows = 8, kMostBytes = 256 << 10;
  std::vector<int64_t> choices = {std::clamp<int64_t>(kMostBytes * samples / (BytesOf(arrays) + 1), 1, kMostRows)};
  for (const Call& call : calls_) {
    for (const InputSpec& input : call.inputs) {
      if (input.shape && !input.shape->empty() && input.shape->front() > 0) choices.push_back(input.shape->front());
    }
  }
  choices.push_back(0);
  for (int64_t rows : choices) {
    try {
      FeedsFrom(Rows(arrays, samples, 0, rows = std::min(rows, samples)));
      return rows;
    } catch (const Error&) {
      // What is wrong shows best on the arrays as the user saved them.
    }
  }
  return samples;
}

void RealInputs::ForEachBatch(absl::FunctionRef<void(const Batch&)> visit) const {
  const std::vector<Path> files = FilesAt(path_);
  for (size_t file = 0; file < files.size(); ++file) {
    const Arrays arrays = OpenNpz(files[file]);
    try {
      const int64_t samples = SampleCount(arrays);
      if (samples == 0) throw Invalid("its arrays are empty");
      const int64_t rows = IsFolder(path_) ? samples : RowsPerBatch(arrays, samples), step = std::max<int64_t>(rows, 1);
      for (int64_t first = 0; first < samples; first += step) {
        check_for_interrupt();
        // The last batch is filled up from the one before, since the model may take only one size.
        const Arrays batch = Rows(arrays, samples, std::min(first, samples - step), rows);
        const double done = std::min<double>(first + step, samples) / samples;
        visit({batch, FeedsFrom(batch), step, (file + done) / files.size()});
      }
    } catch (const Error& error) {
      throw error.Within(absl::StrCat("the calibration inputs in '", files[file].native(), "'"));
    }
  }
}

std::vector<Arrays> RealInputs::Few() const {
  constexpr int64_t kMostSamples = 128, kMostBytes = 16 << 20;
  std::vector<Arrays> kept;
  int64_t seen = 0, stride = 1;
  ForEachBatch([&](const Batch& batch) {
    if (seen++ % stride != 0) return;
    kept.push_back(batch.arrays);
    const int64_t count = kept.size();
    if (count == 1 || (count * batch.samples <= kMostSamples && count * BytesOf(batch.arrays) <= kMostBytes)) return;
    for (int64_t i = 2; i < count; i += 2) kept[i / 2] = std::move(kept[i]);
    kept.resize((count + 1) / 2);
    stride *= 2;
  });
  return kept;
}

}  // namespace graph_transforms
