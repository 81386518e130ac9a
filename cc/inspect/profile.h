// Where the time and the arithmetic of a run go, from TensorFlow's own step statistics.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace graph_transforms {

// For one run, of the graph as TensorFlow's optimisers left it.
struct Profile {
  struct Entry {
    std::string name;  // Empty for an op type.
    std::string op;
    double count = 0;  // How many times it ran.
    double seconds = 0;
    double flops = 0;  // Two for each multiply-add of a convolution or a matrix product.
  };

  // The slowest first.
  std::vector<Entry> nodes, ops;
  double seconds = 0, flops = 0;
};

// The mean over some results of Session::Trace.
Profile ProfileOf(const std::vector<std::string>& traces);

}  // namespace graph_transforms
