// History: the changes made to an EditableModel, kept so that they can be verified when it is saved.
//
// Transforms and edits are expected to keep the results. A deliberate change, which is meant to alter them, splits the
// history into parts, and each part is verified by comparing the model at its start and at its end.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cc/freeze/prepare.h"
#include "cc/pipeline/registry.h"
#include "cc/pipeline/transform_graph.h"
#include "cc/verify/reference.h"

namespace graph_transforms {

class History {
 public:
  // A transform, or all the edits between two transforms.
  struct Change {
    Model before;
    std::string transform;  // Empty for edits.
    Traits traits = {};
    std::function<void(Graph&)> redo = nullptr;  // Only where the search for a rule at fault needs it.
    ReferenceOptions measured = {};              // The inputs and the tolerance that a lossy transform went by.
    bool deliberate = false;                     // It is meant to alter the results.
    bool only_weights = false;                   // It has set values, and done nothing else.
  };

  // For a model that has nothing to be compared with.
  History() = default;
  explicit History(Original loaded) : loaded_(std::move(loaded)) {}

  // Fails on a mismatch. With `verify` unset, a part with no changes is skipped, except that the last is run if an
  // earlier change could have stopped the model from running.
  void Verify(const Model& now, const Request& request, Report& report) const;

  std::vector<Change> changes;

 private:
  void VerifyPart(size_t begin, size_t end, const Model& now, const Request& request, Report& report) const;

  Original loaded_;
};

}  // namespace graph_transforms
