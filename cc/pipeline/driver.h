// Pipeline: parses and checks a list of transforms, and runs them on a graph in order.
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
  // Relative paths among the parameters start from `folder`.
  explicit Pipeline(std::string_view transforms, const std::filesystem::path& folder = {});

  size_t size() const { return steps_.size(); }
  const Transform& transform(size_t step) const { return *steps_[step].transform; }
  const TransformFuncParameters& parameters(size_t step) const { return steps_[step].parameters; }
  // The values of every step's parameters of one type.
  std::vector<std::string> ValuesOf(Parameter::Type type) const;

  // Whether a transform in the list says that its user wants a graph for inference.
  bool IsForInference() const;

  // Users may list a node under the name that a transform will give it. This gives the names in the model.
  std::vector<std::string> NamesBeforeRenaming(std::vector<std::string> names) const;
  // Refuses a listed name that is neither in the graph nor one that a transform in the list may make.
  void CheckListedNames(const Graph& graph) const;

  // Runs every step, calling `announce` as each starts, and checks that the listed names are all there at the end.
  void Run(Graph& graph, Report& report, Accuracy& accuracy,
           const std::function<void(std::string_view name)>& announce) const;
  // The same for a graph that is not verified, and comes with no inputs.
  void Run(Graph& graph, Report& report) const;
  void RunStep(size_t step, Graph& graph, Report& report, Accuracy& accuracy) const;

 private:
  struct Step {
    const Transform* transform;
    TransformFuncParameters parameters;
    bool ignore_errors;
  };

  bool MayMake(std::string_view node) const;

  std::vector<Step> steps_;
};

}  // namespace graph_transforms
