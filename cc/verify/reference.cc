#include "cc/verify/reference.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cc/graph/ports.h"
#include "cc/runtime/clock.h"

namespace graph_transforms {
namespace {

// TensorFlow goes through the whole graph for each new call, so more signatures than this are merged into as many.
constexpr size_t kMostCallsInSession = 8;
constexpr size_t kMostNamed = 5;

// The first few, and how many more there are.
std::string Several(absl::Span<const std::string> items, std::string_view separator) {
  const std::string text = absl::StrJoin(items.subspan(0, kMostNamed), separator);
  return items.size() > kMostNamed ? absl::StrCat(text, separator, "and ", items.size() - kMostNamed, " more") : text;
}

std::vector<Call> Fewer(absl::Span<const Call> calls) {
  const size_t each = (calls.size() + kMostCallsInSession - 1) / kMostCallsInSession;
  std::vector<Call> merged;
  for (size_t at = 0; at < calls.size(); at += each) merged.push_back(Merged(calls.subspan(at, each)));
  return merged;
}

// Why the result cannot be given this call, if it cannot.
std::optional<std::string> WhyNotCallable(const Call& call, const Graph& result) {
  if (call.outputs.empty()) return "it has no output with a value";
  for (const InputSpec& input : call.inputs) {
    const std::string name = result.interface().CurrentName(input.name);
    if (!IsFloat(input.dtype) || !result.Find(TensorName::Parse(name).node)) continue;
    if (OutputType(result.GetTensor(name, "input")) == tensorflow::DT_QUINT8)
      return absl::StrCat("input '", name, "' now takes eight-bit values, so the two cannot be fed alike");
  }
  return std::nullopt;
}

}  // namespace

Reference::Reference(const Original& original, const Graph& result, Model& model, const ReferenceOptions& options)
    : model_(model), options_(options) {
  Prepare(*original.graph, result, SetupsOf(original, model));
}

Reference::Reference(const Graph& graph, Model& model, const ReferenceOptions& options)
    : model_(model), options_(options) {
  Prepare(graph, graph, {InitializerSetup(graph, model)});
}

void Reference::Prepare(const Graph& reference, const Graph& result, const std::vector<Setup>& setups) {
  std::vector<Call> all, callable;
  try {
    precision_ = PrecisionOf(reference);
    all = CallsOf(reference, result, model_);
  } catch (const Error& error) {
    return NoteGap({}, error.what());
  }
  call_count_ = all.size();
  Trial::Options trial_options{{}, options_.lossy, options_.first_call_only};
  for (const auto& batch : options_.batches) {
    auto& given = trial_options.batches.emplace_back();
    try {
      given = MatchToInputs(batch, all, model_);
    } catch (const Error& error) {
      throw error.Within("verify_inputs");  // Calibration inputs are checked as they are read.
    }
    for (const auto& [name, value] : result.interface().frozen_inputs()) given.erase(ShortName(name));
  }
  for (const Call& call : all) {
    for (const std::string& name : call.absent) gaps_.push_back(absl::StrCat("'", name, "' is not in the original"));
    const std::optional<std::string> why = WhyNotCallable(call, result);
    if (!why) callable.push_back(call);
    if (why && call.absent.empty()) NoteGap({call}, *why);
  }
  if (!callable.empty()) AddTrials(reference, setups, callable, trial_options);
}

void Reference::AddTrials(const Graph& reference, const std::vector<Setup>& setups, absl::Span<const Call> calls,
                          const Trial::Options& options) {
  if (seconds_lost_ > SessionOptions().seconds) return NoteGap(calls, "time ran out on signatures that do not run");
  const absl::Time start = absl::Now();
  const Call all = Merged(calls);
  try {
    // A graph is cut at an inner tensor that is fed, which another signature may need to compute.
    if (calls.size() == 1 || !all.feeds_inner_tensor) {
      std::vector<Setup> with_targets = setups;
      with_targets.push_back({{}, all.targets});
      LoadedGraph loaded(reference, all.ends(), with_targets);
      // Merged calls would race for the state.
      if (calls.size() <= kMostCallsInSession || !loaded.behavior().keeps_state) {
        trials_.emplace_back(std::move(loaded), Fewer(calls), options);
        return;
      }
    }
  } catch (const Error& error) {
    seconds_lost_ += SecondsSince(start);
    if (calls.size() == 1 || error.code() == absl::StatusCode::kDeadlineExceeded) return NoteGap(calls, error.what());
  }
  AddTrials(reference, setups, calls.subspan(0, calls.size() / 2), options);
  AddTrials(reference, setups, calls.subspan(calls.size() / 2), options);
}

void Reference::NoteGap(absl::Span<const Call> calls, std::string_view why) {
  if (calls.size() == call_count_) return gaps_.push_back(std::string(why));
  gaps_.push_back(absl::StrCat(calls.size() == 1 ? "the signature that gives " : "the signatures that give ",
                               Several(Merged(calls).outputs, ", "), ": ", why));
}

std::optional<std::string> Reference::why_incomplete() const {
  return gaps_.empty() ? std::nullopt : std::optional(Several(gaps_, "; "));
}

void Reference::WarnOfOutputsNotCompared(std::set<std::string>& warnings) const {
  std::vector<std::string> random, empty;
  for (const Trial& trial : trials_) {
    for (const std::string& output : trial.random_outputs()) random.push_back(absl::StrCat("'", output, "'"));
    for (const std::string& output : trial.OutputsWithoutValues()) empty.push_back(absl::StrCat("'", output, "'"));
  }
  if (!random.empty()) warnings.insert("the values of random outputs were not compared: " + Several(random, ", "));
  if (empty.empty()) return;
  warnings.insert(
      absl::StrCat("these outputs are empty or not finite on these inputs, so their values were not compared: ",
                   Several(empty, ", "), "; give other inputs with --verify_inputs"));
}

void Reference::CompareWith(Trial& trial, const Graph& graph, bool lossy, Ways ways, Comparison& comparison) {
  std::optional<LoadedGraph> loaded;
  const auto name_of = [&](const std::string& output) { return ShortName(graph.interface().CurrentName(output)); };
  // Returns false if neither graph runs under the settings.
  const auto compare_under = [&](Trial::Settings settings) {
    const bool is_first = settings.onednn == trial.settings().onednn;
    const std::string_view with = is_first ? "" : settings.onednn ? " with oneDNN on" : " with oneDNN off";
    std::optional<Errors> errors;
    try {
      if (!loaded) loaded.emplace(trial.Load(graph, InitializerSetup(graph, model_)));
      errors = trial.Measure(graph, *loaded, settings, lossy ? Precision::kLossy : precision_, comparison.tolerance);
    } catch (const Error& error) {
      throw Failure("the result does not run", with, ": ", error.what());
    }
    if (!errors) return false;
    for (const auto& [output, error] : *errors) {
      double& largest = comparison.errors[name_of(output)];
      largest = std::max(largest, error);
      if (error > std::max(comparison.worst, comparison.tolerance)) {
        comparison.mismatch = absl::StrFormat("output '%s' is off by %.3g%s, where the tolerance is %g", output, error,
                                              with, comparison.tolerance);
      }
      comparison.worst = std::max(comparison.worst, error);
    }
    for (const auto& [output, agreement] : trial.last_agreement()) {
      if (lossy) comparison.agreement.emplace(name_of(output), agreement);
    }
    return true;
  };

  const bool first = trial.settings().onednn;
  const bool ran_first = compare_under({/*optimizers=*/true, first});
  if (ran_first && (ways == kOneWay || comparison.mismatch)) return;
  const bool ran_second = compare_under({/*optimizers=*/true, !first});
  const bool ran_without_onednn = first ? ran_second : ran_first;
  if (!ran_first && !ran_second) {
    compare_under(trial.settings());
    comparison.warnings.insert(
        "the original fails under TensorFlow's default optimisers, so both were run with them off");
  } else if (!ran_without_onednn) {
    comparison.warnings.insert(
        "under TensorFlow's default optimisers the original fails with oneDNN off, so both were compared with it on");
  }
}

Comparison Reference::Compare(const Graph& graph, bool lossy, Ways ways) {
  Comparison comparison;
  comparison.tolerance = options_.tolerance.value_or(DefaultTolerance(lossy ? Precision::kLossy : precision_));
  try {
    for (Trial& trial : trials_) CompareWith(trial, graph, lossy, ways, comparison);
  } catch (const Error& error) {
    comparison.worst = INFINITY;
    comparison.mismatch = error.what();
  }
  WarnOfOutputsNotCompared(comparison.warnings);
  return comparison;
}

}  // namespace graph_transforms
