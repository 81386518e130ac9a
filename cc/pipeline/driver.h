#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "cc/pipeline/registry.h"

namespace graph_transforms {

bool ShouldIgnoreErrors(const TransformFuncParameters& parameters);

// A checked list of transforms.
class Pipeline {
 public:
  explicit Pipeline(std::string_view transforms);

  size_t size() const { return steps_.size(); }
  const Transform& transform(size_t step) const { return *steps_[step].transform; }

  // Refuses a listed name that is neither in the graph nor one that a transform in the list may make.
  void CheckListedNames(const Graph& graph) const;

  // Runs every step, calling `announce` as each starts, and checks that the listed names are all there at the end.
  void Run(Graph& graph, Report& report, const std::function<void(std::string_view name)>& announce = nullptr) const;
  void RunStep(size_t step, Graph& graph, Report& report) const;

 private:
  struct Step {
    const Transform* transform;
    TransformFuncParameters parameters;
    bool ignore_errors;
  };

  bool MayMake(std::string_view node) const;

  std::vector<Step> steps_;
};

// Nodes that nothing reads and that are not Const, Assign, NoOp or Placeholder.
std::vector<Node*> LikelyOutputs(const Graph& graph);

std::string NoteOnImpliedOutputs(const std::vector<std::string>& outputs);

// Lists these tensors. With no inputs, they are the placeholders; with no outputs, the likely ones.
void SetInterface(Graph& graph, const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
                  Report& report);

}  // namespace graph_transforms
