#include <iostream>
#include <limits>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "cc/cli/benchmark_text.h"
#include "cc/cli/flags.h"
#include "cc/cli/programs.h"
#include "cc/io/npz.h"
#include "cc/runtime/kernels.h"

namespace graph_transforms {
namespace {

constexpr int kMostThreads = 1024;

// As in the original, a negative number means the same as 0.
int Count(std::string_view flag, const std::string& text, int most = std::numeric_limits<int>::max()) {
  int count;
  if (!absl::SimpleAtoi(text, &count) || count > most)
    throw Invalid("--", flag, " must be a whole number up to ", most, ", not '", text, "'");
  return std::max(count, 0);
}

std::vector<PartialShape> ParseShapes(const std::string& text) {
  std::vector<PartialShape> shapes;
  if (text.empty()) return shapes;
  for (std::string_view one : absl::StrSplit(text, ':')) {
    PartialShape& shape = shapes.emplace_back();
    if (!one.empty()) shape.emplace();
    for (std::string_view size : absl::StrSplit(one, ',', absl::SkipEmpty())) {
      if (!absl::SimpleAtoi(size, &shape->emplace_back()) || shape->back() < -1)
        throw Invalid("--input_layer_shape is written like 1,224,224,3:1,10, not '", text, "'");
    }
  }
  return shapes;
}

DataType ParseType(const std::string& name) {
  if (const std::optional<DataType> dtype = TypeNamed(name)) return *dtype;
  throw Invalid("--input_layer_type holds '", name, "', which is not a type such as float or int32");
}

}  // namespace

int ParseFlagsAndBenchmarkModel(const std::vector<std::string>& arguments) {
  BenchmarkOptions options;
  std::vector<std::string> graphs, types, libraries;
  std::string shapes, input_file, format = "text";
  std::string threads = "0", warmup_runs = absl::StrCat(options.warmup_runs),
              most_runs = absl::StrCat(options.most_runs);
  std::optional<double> most_seconds;
  bool show_flops = false;
  const Program program{
      "benchmark_model",
      "--graph=MODEL [--graph=OTHER] [FLAGS]",
      "Runs a model on the CPU, and prints its load time, latency and peak memory, and where its time goes.",
      {{"graph", &graphs, "MODEL", "a GraphDef, a SavedModel folder or a checkpoint; repeat it to compare models"},
       {"input_layer", &options.inputs, "A,B", "the tensors to feed (default: the model's inputs)", Option::kCommaList},
       {"input_layer_shape", &shapes, "1,8,3:1", "their shapes (default: the model's, with a batch of 1)"},
       {"input_layer_type", &types, "T,U", "their types, which must be the model's", Option::kCommaList},
       {"input_file", &input_file, "FILE.npz", "their values (default: made up)"},
       {"output_layer", &options.outputs, "C,D", "the tensors to fetch (default: the model's outputs)",
        Option::kCommaList},
       {"signature", &options.signature, "KEY", kSignatureHelp},
       {"tags", &options.tags, "A,B", kTagsHelp, Option::kCommaList},
       {"load_library", &libraries, "FILE", "loads a library of custom ops first; may repeat"},
       {"num_threads", &threads, "N", "the size of TensorFlow's thread pools (default: one for each core)"},
       {"warmup_runs", &warmup_runs, "N", "runs between the first and those that are timed (default: 1)"},
       {"max_num_runs", &most_runs, "N", "stops after this many timed runs; 0 is no limit (default: 1000)"},
       {"max_time", &most_seconds, "SECONDS", "stops timing a model after this long; 0 is no limit (default: 10)"},
       {"show_flops", &show_flops, "", "also prints the arithmetic of convolutions and matrix products"},
       {"format", &format, "text|json", "how to print (default: text)", Option::kChoice}}};

  return RunProgram(program, arguments, [&](const std::vector<std::string>&) {
    if (graphs.empty()) throw Invalid("--graph is required");
    options.shapes = ParseShapes(shapes);
    for (const std::string& type : types) options.types.push_back(ParseType(type));
    options.threads = Count("num_threads", threads, kMostThreads);
    options.warmup_runs = Count("warmup_runs", warmup_runs);
    options.most_runs = Count("max_num_runs", most_runs);
    options.most_seconds = most_seconds.value_or(options.most_seconds);
    if (options.most_runs == 0 && options.most_seconds == 0)
      throw Invalid("with --max_num_runs and --max_time both 0, it would never stop");
    if (!input_file.empty()) options.values = ReadNpz(ExpandPath(input_file));
    for (const std::string& library : libraries) LoadOpLibrary(ExpandPath(library));

    std::vector<Benchmark> benchmarks;
    for (const std::string& graph : graphs) benchmarks.push_back(BenchmarkModel(graph, options));
    std::cout << (format == "json" ? ToJson(benchmarks) + "\n" : BenchmarkText(benchmarks, show_flops));
    return 0;
  });
}

}  // namespace graph_transforms
