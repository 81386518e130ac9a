// Reads the user's own inputs for a model from .npz files, a batch at a time, so that there may be any number.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cc/io/files.h"
#include "cc/verify/calls.h"

namespace graph_transforms {

using Arrays = std::map<std::string, Tensor>;

// An .npz file, whose arrays run over the samples along their first axes; or a folder of such files, each one batch.
class RealInputs {
 public:
  // `calls` tell what size of batch the model takes.
  RealInputs(const Path& path, std::vector<Call> calls, Model& model);

  // The .npz files that `path` stands for, in order.
  static std::vector<Path> FilesAt(const Path& path);

  struct Batch {
    Arrays arrays;  // Under the file's keys.
    Arrays feeds;   // Under the names of the inputs, and of their types.
    int64_t samples;
    double share_done;  // Of all batches, this one included.
  };
  void ForEachBatch(absl::FunctionRef<void(const Batch&)> visit) const;

  // A few batches, evenly spread over all, on which a model can be run many times.
  std::vector<Arrays> Few() const;

 private:
  // How many samples go into a batch. 0 means one sample at a time, without a batch axis.
  int64_t RowsPerBatch(const Arrays& arrays, int64_t samples) const;
  Arrays FeedsFrom(const Arrays& arrays) const;

  const Path path_;
  const std::vector<Call> calls_;
  Model& model_;
};

}  // namespace graph_transforms
