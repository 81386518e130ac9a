// How long a model takes to load and to run, as it is stored and with TensorFlow's default settings.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cc/inspect/profile.h"
#include "cc/runtime/session.h"

namespace graph_transforms {

struct BenchmarkOptions {
  std::string signature;
  std::vector<std::string> tags;
  // By default, the model's own.
  std::vector<std::string> inputs, outputs;
  // Each is empty, or has an entry for each input. A size of -1 is left to the model.
  std::vector<PartialShape> shapes;
  std::vector<DataType> types;
  // By input name or signature key. The other inputs are made up.
  std::map<std::string, Tensor> values;
  int threads = 0;
  int warmup_runs = 1;
  // Timing stops at whichever comes first; 0 is no limit.
  int most_runs = 1000;
  double most_seconds = 10;
};

struct Benchmark {
  std::string path;
  Feeds inputs;
  std::vector<std::string> outputs;
  bool onednn = false;
  double load_seconds = 0;
  double first_run_seconds = 0;     // TensorFlow optimises the graph then.
  std::vector<double> run_seconds;  // In ascending order.
  int64_t peak_bytes = 0;
  Profile profile;

  // The time of a run; 0.5 gives the median.
  double Quantile(double share) const;
};

Benchmark BenchmarkModel(const std::string& path, const BenchmarkOptions& options);
std::string ToJson(const std::vector<Benchmark>& benchmarks);

}  // namespace graph_transforms
