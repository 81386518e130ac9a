#include "cc/verify/verify.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cc/graph/order.h"
#include "cc/rewrite/rewriter.h"
#include "cc/rewrite/shapes.h"
#include "cc/verify/difference.h"
#include "cc/verify/loaded_graph.h"
#include "cc/verify/sample_inputs.h"

namespace graph_transforms {
namespace {

constexpr double kRoundingTolerance = 1e-3;
constexpr double kHalfPrecisionTolerance = 5e-2;
constexpr double kLossyTolerance = 0.25;

// The model cannot be checked, which is neither a pass nor a mismatch.
struct Unverifiable {
  std::string why;
};

Tensor PathTensor(const Path& path) { return {{}, {std::filesystem::absolute(path).native()}}; }

// One signature, or the graph's interface, with what the original computes for it. Names are those of the original.
struct Case {
  Ends ends;
  std::vector<std::string> targets;  // Listed outputs that have no tensor.
  std::vector<InputSpec> inputs;
  Feeds feeds;
  std::vector<Tensor> expected;
};

class Verifier {
 public:
  Verifier(const Original& original, const std::vector<Step>& steps, Model& result, const VerifyOptions& options)
      : original_(original), steps_(steps), result_(result), options_(options), final_(result.graph->interface()) {}

  // Runs the original. Returns why a case had to be left out, if one did; the others are still compared.
  std::optional<std::string> Prepare(const Graph& frozen) {
    const Interface& interface = frozen.interface();
    std::vector<Ends> all = EndsOfSignatures(result_);
    if (all.empty() || interface.inputs_are_required() || interface.outputs_are_listed)
      all = {{interface.ListedNames(Interface::kInputs), interface.ListedNames(Interface::kOutputs)}};
    for (const Ends& ends : all) cases_.push_back(Describe(ends, interface.inputs_are_required()));
    const std::map<std::string, Tensor> given = GivenInputs();
    std::optional<std::string> skipped;
    const bool several = cases_.size() > 1;
    for (Case& one : std::exchange(cases_, {})) {
      try {
        RunOriginal(one, given, !interface.empty(Interface::kInitializers));
        cases_.push_back(std::move(one));
      } catch (const Unverifiable& unverifiable) {
        const std::string which =
            several ? absl::StrCat("the signature that gives ", absl::StrJoin(one.ends.outputs, ", "), ": ") : "";
        skipped = absl::StrCat(skipped ? *skipped + "; " : "", which, unverifiable.why);
      }
    }
    return skipped;
  }

  double Tolerance(size_t steps) const {
    double tolerance = kRoundingTolerance;
    for (const Node& node : *original_.graph) {
      const DataType dtype = node.attr("T").type();
      if (dtype == tensorflow::DT_HALF || dtype == tensorflow::DT_BFLOAT16) tolerance = kHalfPrecisionTolerance;
    }
    for (size_t step = 0; step < steps; ++step) {
      if (steps_[step].lossy) tolerance = kLossyTolerance;
    }
    return options_.tolerance.value_or(tolerance);
  }

  // What is wrong with the graph, if anything.
  std::optional<std::string> Compare(const Graph& graph, double tolerance, std::map<std::string, double>& errors) try {
    std::optional<std::string> mismatch;
    double worst = tolerance;
    for (const Case& one : cases_) {
      const std::vector<Tensor> found = RunResult(graph, one);
      for (size_t i = 0; i < found.size(); ++i) {
        const double error = Difference(one.expected[i], found[i]);
        double& recorded = errors[ShortName(graph.interface().CurrentName(one.ends.outputs[i]))];
        recorded = std::max(recorded, error);
        if (error <= worst) continue;
        worst = error;
        mismatch = absl::StrFormat("output '%s' is off by %.3g, where the tolerance is %g", one.ends.outputs[i], error,
                                   tolerance);
      }
    }
    return mismatch;
  } catch (const Error& error) {
    return absl::StrCat("the result does not run: ", error.what());
  }

 private:
  std::string OriginalName(const std::string& listed) const {
    std::string name = ShortName(listed);
    if (!original_.graph->Find(TensorName::Parse(name).node))
      throw Unverifiable{absl::StrCat("'", listed, "' is not in the original")};
    return name;
  }

  Case Describe(const Ends& listed, bool inputs_are_required) const {
    Graph graph = *original_.graph;
    graph.interface().Clear();
    Case one;
    std::vector<Node*> fetched;
    for (const std::string& listed_name : listed.outputs) {
      const std::string name = OriginalName(listed_name);
      fetched.push_back(graph.GetTensor(name, "tensor").node);
      (OutputCount(*fetched.back()) == 0 ? one.targets : one.ends.outputs).push_back(name);
    }
    NodeMap<bool> fed;
    std::vector<std::string> names;
    for (const std::string& name : listed.inputs)
      fed[*graph.GetTensor(names.emplace_back(OriginalName(name)), "tensor")] = true;
    for (const auto& [frozen, value] : final_.frozen_inputs()) {
      const std::string name = OriginalName(frozen);
      if (!std::exchange(fed[*graph.GetTensor(name, "tensor")], true)) names.push_back(name);
    }
    NodeMap<bool> needed = Ancestors(fetched, [&](const Node& node) {
      return fed[node] && (inputs_are_required || !node.Is("PlaceholderWithDefault"));
    });
    for (const Node& node : graph) {
      const auto is_it = [&](const Asset& asset) { return TensorName::Parse(asset.tensor).node == node.name(); };
      const bool is_asset = std::any_of(original_.assets.begin(), original_.assets.end(), is_it);
      if (needed[node] && !fed[node] && IsPlaceholder(node) && !is_asset) names.emplace_back(node.name());
    }

    Shapes shapes(graph);
    for (const std::string& name : names) {
      const Output tensor = graph.GetTensor(name, "tensor");
      if (!needed[*tensor]) continue;
      const std::optional<Tensor> own = ConstantOf(tensor->Is("PlaceholderWithDefault") ? tensor->input(0) : tensor);
      one.inputs.push_back({name, OutputType(tensor).value_or(tensorflow::DT_FLOAT), shapes.Of(tensor), own});
      one.ends.inputs.push_back(name);
    }
    return one;
  }

  std::map<std::string, Tensor> GivenInputs() const {
    std::map<std::string, const InputSpec*> specs;
    for (const Case& one : cases_) {
      for (const InputSpec& input : one.inputs) specs[input.name] = &input;
    }
    std::map<std::string, Tensor> given;
    for (const auto& [key, value] : options_.inputs) {
      const bool unnamed = key == "arr_0" && specs.size() == 1 && options_.inputs.size() == 1;
      const auto spec = unnamed ? specs.begin() : specs.find(ShortName(key));
      if (spec != specs.end()) given.emplace(spec->first, FitToInput(value, *spec->second));
    }
    // Other arrays, such as labels, may share the file, but then it must be clear that none is a misspelt input.
    const auto is_covered = [&](const auto& spec) { return given.count(spec.first) || spec.second->default_value; };
    if (given.size() < options_.inputs.size() &&
        (given.empty() || !std::all_of(specs.begin(), specs.end(), is_covered))) {
      const auto key = [](std::string* out, const auto& entry) { *out += entry.first; };
      throw Invalid("--verify_inputs holds ", absl::StrJoin(options_.inputs, ", ", key), ", but the inputs are ",
                    absl::StrJoin(specs, ", ", key));
    }
    for (const auto& [name, value] : final_.frozen_inputs()) given.insert_or_assign(OriginalName(name), value);
    return given;
  }

  Feeds AssetFeeds(const Graph& graph, const std::vector<Asset>& assets) const {
    Feeds feeds;
    for (const Asset& asset : assets) {
      const std::string name = graph.interface().CurrentName(asset.tensor);
      if (graph.Find(TensorName::Parse(name).node)) feeds.emplace_back(name, PathTensor(result_.PathOf(asset)));
    }
    return feeds;
  }

  void RunOriginal(Case& one, const std::map<std::string, Tensor>& given, bool initialize) const try {
    if (one.ends.outputs.empty()) throw Unverifiable{"it has no output with a value"};
    std::vector<Setup> setups;
    if (const auto& restore = original_.restore; restore && !restore->op.empty()) {
      setups.push_back({{{restore->path_tensor, PathTensor(restore->checkpoint)}}, {restore->op}});
    }
    if (initialize) setups.push_back({AssetFeeds(*original_.graph, original_.assets), original_.init_ops});
    setups.push_back({{}, one.targets});
    LoadedGraph loaded(*original_.graph, one.ends, setups);

    std::string problem;
    for (int guess = 0; guess < kInputGuesses; ++guess) {
      std::string now;
      try {
        one.feeds = SampleInputs(one.inputs, given, guess);
        one.expected = loaded.Run(one.feeds);
        const auto same = [](const Tensor& a, const Tensor& b) { return Difference(a, b) <= 1e-6; };
        if (loaded.may_vary() &&
            !std::equal(one.expected.begin(), one.expected.end(), loaded.Run(one.feeds).begin(), same)) {
          now = "its outputs are random: two runs on the same inputs differ";
        } else if (std::none_of(one.expected.begin(), one.expected.end(), HasFiniteValue)) {
          now = "its outputs are empty or not finite on these inputs; give real ones with --verify_inputs";
        } else if (guess >= kSignedGuesses || std::none_of(one.expected.begin(), one.expected.end(), HasNan)) {
          return;
        }
      } catch (const Error& error) {
        now = absl::StrCat("the original does not run on these inputs (", error.what(),
                           "); give real ones with --verify_inputs");
        const bool slow =
            error.code() == absl::StatusCode::kDeadlineExceeded || error.code() == absl::StatusCode::kResourceExhausted;
        if (slow) guess = kInputGuesses;
      }
      if (problem.empty()) problem = now;
    }
    throw Unverifiable{problem};
  } catch (const Error& error) {
    throw Unverifiable{error.what()};
  }

  std::vector<Tensor> RunResult(const Graph& graph, const Case& one) const {
    const Interface& interface = graph.interface();
    Ends ends;
    Feeds feeds;
    for (const auto& [original_name, value] : one.feeds) {
      const std::string name = interface.CurrentName(original_name);
      const auto is_it = [&, &original_name = original_name](const auto& frozen) {
        return frozen.first == original_name;
      };
      const bool frozen = std::any_of(interface.frozen_inputs().begin(), interface.frozen_inputs().end(), is_it);
      if (frozen || !graph.Find(TensorName::Parse(name).node)) continue;
      if (OutputType(graph.GetTensor(name, "tensor")).value_or(value.dtype()) == tensorflow::DT_QUINT8 &&
          IsFloat(value.dtype())) {
        throw Unverifiable{
            absl::StrCat("input '", name, "' now takes eight-bit values, so the two cannot be fed alike")};
      }
      ends.inputs.push_back(name);
      feeds.emplace_back(name, value);
    }
    Setup listed;
    for (const std::string& name : one.ends.outputs) ends.outputs.push_back(interface.CurrentName(name));
    for (const std::string& name : one.targets) listed.targets.push_back(interface.CurrentName(name));
    return LoadedGraph(graph, ends,
                       {{AssetFeeds(graph, result_.assets), interface.Names(Interface::kInitializers)}, listed})
        .Run(feeds);
  }

  const Original& original_;
  const std::vector<Step>& steps_;
  Model& result_;
  const VerifyOptions& options_;
  const Interface& final_;
  std::vector<Case> cases_;
};

// The step after the last point at which the graph was right. Earlier graphs may not run for good reasons, such as
// an update on a branch that a later step removes.
std::optional<std::string> Culprit(Verifier& verifier, const Graph& frozen, const std::vector<Step>& steps) {
  Graph graph = frozen;
  std::map<std::string, double> errors;
  std::optional<std::string> culprit;
  for (size_t step = 0; step < steps.size(); ++step) {
    if (!verifier.Compare(graph, verifier.Tolerance(step), errors)) {
      culprit = absl::StrCat(steps[step].name, " (transform ", step + 1, " of ", steps.size(), ")");
    }
    steps[step].apply(graph);
  }
  return culprit;
}

}  // namespace

Verification Verify(const Original& original, const Graph& frozen, const std::vector<Step>& steps, Model& result,
                    const VerifyOptions& options) {
  Verifier verifier(original, steps, result, options);
  Verification verification;
  verification.tolerance = verifier.Tolerance(steps.size());
  try {
    verification.why_not_verified = verifier.Prepare(frozen);
    if (const auto mismatch = verifier.Compare(*result.graph, verification.tolerance, verification.errors)) {
      const std::optional<std::string> culprit = Culprit(verifier, frozen, steps);
      throw Failure("verification failed after ", culprit.value_or("freezing the model"), ": ", *mismatch,
                    ". Nothing was written",
                    culprit ? ". Leave that step out; if the difference is only small, raise --verify_tolerance" : "");
    }
  } catch (const Unverifiable& unverifiable) {
    verification.why_not_verified = unverifiable.why;
    verification.errors.clear();
  }
  return verification;
}

}  // namespace graph_transforms
