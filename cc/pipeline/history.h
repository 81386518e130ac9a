// What has been done to a model that is kept open, so that it can be verified when it is saved.
//
// Transforms and edits are expected to keep the results. A change that is meant to alter them cuts the history in two,
// and the model is then compared with itself across each part: from loading up to the change, and from there on.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "cc/freeze/prepare.h"
#include "cc/pipeline/transform_graph.h"
#include "cc/verify/reference.h"

namespace graph_transforms {

class History {
 public:
  // A transform, or all the edits between two transforms.
  struct Change {
    Model before;
    std::string transform;  // Empty for edits.
    bool lossy = false;
    std::function<void(Graph&)> redo = nullptr;  // Only where the search for a rule at fault needs it.
    ReferenceOptions measured = {};              // The inputs and the tolerance that a lossy transform went by.
    bool deliberate = false;                     // It is meant to alter the results.
    bool only_weights = false;                   // It has set values, and done nothing else.
  };

  // For a model that has nothing to be compared with.
  History() = default;
  explicit History(Original loaded);

  // Fails on a mismatch. With `verify` unset, a part in which nothing has changed is not run, unless it is the last and
  // what came before it could have stopped the model from running.
  void Verify(const Model& now, const Request& request, Report& report) const;

  std::vector<Change> changes;

 private:
  using Stamps = std::vector<std::pair<uintmax_t, std::filesystem::file_time_type>>;

  Stamps StampCheckpoint() const;
  void VerifyPart(size_t begin, size_t end, const Model& now, const Request& request, Report& report) const;

  Original loaded_;
  Stamps stamps_;
};

}  // namespace graph_transforms
