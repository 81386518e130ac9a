#include "cc/inspect/benchmark.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/time/clock.h"
#include "cc/inspect/json.h"
#include "cc/io/read_model.h"
#include "cc/passes/prune.h"
#include "cc/rewrite/shapes.h"
#include "cc/runtime/kernels.h"
#include "cc/verify/calls.h"
#include "cc/verify/loaded_graph.h"

namespace graph_transforms {
namespace {

constexpr size_t kMostTracedRuns = 10;
constexpr int kLongestStepSeconds = 600;

// Takes the sizes that the user gave, where the model allows them.
void Reshape(InputSpec& input, const Dims& given) {
  const PartialShape dims = MergeShapes(input.shape, given);
  if (!dims)
    throw Invalid("input '", input.name, "' has shape ", ShapeString(input.shape), ", not ", ShapeString(given));
  input.likely_shape = *dims;
  if (input.default_value && input.default_value->dims() != *dims) input.default_value.reset();
}

void ApplyShapesAndTypes(Call& call, const BenchmarkOptions& options) {
  const std::vector<std::string> names = options.inputs.empty() ? call.ends().inputs : options.inputs;
  for (const auto& [count, what] : {std::pair(options.shapes.size(), " shapes"), {options.types.size(), " types"}}) {
    if (count != 0 && count != names.size()) throw Invalid("there are ", names.size(), " inputs, but ", count, what);
  }
  for (InputSpec& input : call.inputs) {
    const auto is_it = [&](const std::string& name) { return ShortName(name) == input.name; };
    const size_t index = std::find_if(names.begin(), names.end(), is_it) - names.begin();
    if (index < options.types.size() && options.types[index] != input.dtype)
      throw Invalid("input '", input.name, "' is ", TypeName(input.dtype), ", not ", TypeName(options.types[index]));
    if (index < options.shapes.size() && options.shapes[index]) Reshape(input, *options.shapes[index]);
    // Latency is that of one example.
    if (input.likely_shape && !input.likely_shape->empty() && input.likely_shape->front() < 0)
      input.likely_shape->front() = 1;
  }
}

double SecondsToRun(LoadedGraph& loaded, const Feeds& feeds) {
  const double before = loaded.session().usage().seconds;
  loaded.Run(feeds);
  return loaded.session().usage().seconds - before;
}

// Loads the model, and makes its first run on the first inputs that it accepts.
void Start(LoadedGraph& loaded, const Call& call, const std::map<std::string, Tensor>& given,
           const SessionOptions& options, Benchmark& result) {
  loaded.Start(options);
  result.load_seconds = loaded.session().usage().seconds;
  std::optional<Error> first;
  for (int guess = 0; guess < kInputGuesses && loaded.running(); ++guess) {
    result.inputs = SampleInputs(call.inputs, given, guess);
    try {
      loaded.Run(result.inputs);
      // Attempts that failed count too, since the graph was optimised in the first.
      result.first_run_seconds = loaded.session().usage().seconds - result.load_seconds;
      return;
    } catch (const Error& error) {
      if (!first) first = error;
    }
  }
  throw Failure("it does not run on these inputs (", first->what(), "); give --input_layer_shape or --input_file");
}

void Measure(LoadedGraph& loaded, const BenchmarkOptions& options, Benchmark& result) {
  for (int run = 0; run < options.warmup_runs; ++run) loaded.Run(result.inputs);
  const absl::Time deadline =
      options.most_seconds > 0 ? absl::Now() + absl::Seconds(options.most_seconds) : absl::InfiniteFuture();
  std::vector<double>& seconds = result.run_seconds;
  do {
    seconds.push_back(SecondsToRun(loaded, result.inputs));
  } while (static_cast<int>(seconds.size()) != options.most_runs && absl::Now() < deadline);
  std::sort(seconds.begin(), seconds.end());
  result.peak_bytes = loaded.session().usage().peak_bytes;

  // Tracing takes time and memory of its own, so it has runs of its own.
  std::vector<std::string> traces(std::clamp<size_t>(seconds.size() / 4, 1, kMostTracedRuns));
  for (std::string& trace : traces) trace = loaded.session().Trace(result.inputs, result.outputs);
  result.profile = ProfileOf(traces);
}

Json::Value Describe(const Benchmark& benchmark) {
  const auto input = [](const auto& feed) {
    const Json::Value shape = JsonList(feed.second.dims());
    return JsonObject({{"name", feed.first}, {"dtype", TypeName(feed.second.dtype())}, {"shape", shape}});
  };
  const auto entry = [](const Profile::Entry& e) {
    Json::Value fields = JsonObject({{"op", e.op}, {"count", e.count}, {"seconds", e.seconds}, {"flops", e.flops}});
    if (!e.name.empty()) fields["name"] = e.name;
    return fields;
  };
  const std::vector<double>& seconds = benchmark.run_seconds;
  const Json::Value latency =
      JsonObject({{"min", seconds.front()},
                  {"median", benchmark.Quantile(0.5)},
                  {"mean", std::accumulate(seconds.begin(), seconds.end(), 0.0) / seconds.size()},
                  {"p90", benchmark.Quantile(0.9)},
                  {"max", seconds.back()}});
  return JsonObject({{"graph", benchmark.path},
                     {"inputs", JsonList(benchmark.inputs, input)},
                     {"outputs", JsonList(benchmark.outputs)},
                     {"onednn", benchmark.onednn},
                     {"load_seconds", benchmark.load_seconds},
                     {"first_run_seconds", benchmark.first_run_seconds},
                     {"runs", seconds.size()},
                     {"run_seconds", latency},
                     {"peak_bytes", benchmark.peak_bytes},
                     {"flops", benchmark.profile.flops},
                     {"ops", JsonList(benchmark.profile.ops, entry)},
                     {"nodes", JsonList(benchmark.profile.nodes, entry)}});
}

}  // namespace

double Benchmark::Quantile(double share) const { return run_seconds[std::lround(share * (run_seconds.size() - 1))]; }

Benchmark BenchmarkModel(const std::string& path, const BenchmarkOptions& options) {
  Model model = ReadModel(ExpandPath(path), options.tags);
  try {
    // A result that is timed beside its SavedModel may be a GraphDef.
    const std::string signature = model.kind == Model::kSavedModel ? options.signature : "";
    Original stored;
    Remarks unused;
    SelectPart(model, {options.inputs, options.outputs, signature}, unused, &stored);
    RequireListedNodes(*model.graph);
    Call call = CallsOf(*stored.graph, *model.graph, model).front();
    ApplyShapesAndTypes(call, options);
    std::vector<Setup> setups = SetupsOf(stored, model);
    setups.push_back({{}, call.targets});
    LoadedGraph loaded(*stored.graph, call.ends(), setups, Executable::kInGraph);

    Benchmark result;
    result.path = path;
    result.outputs = call.outputs;
    SessionOptions session_options;
    session_options.onednn = result.onednn = UsesOneDnn();
    session_options.seconds = kLongestStepSeconds;
    session_options.threads = options.threads;
    session_options.new_runner = true;
    Start(loaded, call, MatchToInputs(options.values, {call}, model), session_options, result);
    Measure(loaded, options, result);
    return result;
  } catch (const Error& error) {
    throw error.Within(absl::StrCat("cannot time '", path, "'"));
  }
}

std::string ToJson(const std::vector<Benchmark>& benchmarks) {
  return JsonText(JsonObject({{"models", JsonList(benchmarks, Describe)}}));
}

}  // namespace graph_transforms
