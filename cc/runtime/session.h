#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "cc/graph/graph.h"

namespace graph_transforms {

using Feeds = std::vector<std::pair<std::string, Tensor>>;

// Runs a graph on the CPU exactly as it is written: no optimiser hides or causes a fault.
// It runs whatever it is given, so check the graph with WhyUnsafeToRun first.
class Session {
 public:
  static constexpr int kTimeoutSeconds = 120;

  explicit Session(const Graph& graph);
  ~Session();

  // Fetches `outputs`, and runs `targets`. Fails with an Error.
  std::vector<Tensor> Run(const Feeds& feeds, const std::vector<std::string>& outputs,
                          const std::vector<std::string>& targets = {});

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace graph_transforms
