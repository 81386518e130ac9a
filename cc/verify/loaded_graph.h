#pragma once

#include <string>
#include <vector>

#include "cc/freeze/signatures.h"
#include "cc/io/model.h"
#include "cc/runtime/session.h"

namespace graph_transforms {

// A node to run, once, before any output is fetched.
struct Setup {
  Feeds feeds;
  std::vector<std::string> targets;
};

// The part of a graph between some ends, loaded and ready to run. Every failure is an Error, including the refusal
// to run a graph that could write files or call out.
class LoadedGraph {
 public:
  LoadedGraph(const Graph& graph, const Ends& ends, const std::vector<Setup>& setups);

  std::vector<Tensor> Run(const Feeds& feeds);
  // Whether two runs on the same inputs could differ.
  bool may_vary() const { return may_vary_; }

 private:
  std::vector<std::string> outputs_;
  std::unique_ptr<Session> session_;
  bool may_vary_ = false;
  bool reads_files_ = false;
};

}  // namespace graph_transforms
