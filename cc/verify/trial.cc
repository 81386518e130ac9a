#include "cc/verify/trial.h"

#include <algorithm>

namespace graph_transforms {
namespace {

// Enough for state that one call writes, and the next reads and writes again, to show in the last.
constexpr int kRoundsWithState = 3;
// After a lossy transform a label may change by chance, so the share that does is taken over at least this many.
constexpr int64_t kFewestLabels = 16;

// The reference ran, but gave nothing to compare. Other settings would not change that.
struct Inconclusive : Error {
  explicit Inconclusive(const std::string& why) : Error(absl::StatusCode::kInternal, why) {}
};

bool IsTooCostly(const Error& error) {
  return error.code() == absl::StatusCode::kDeadlineExceeded || error.code() == absl::StatusCode::kResourceExhausted;
}

std::vector<std::string> NamesIn(const Graph* graph, std::vector<std::string> names) {
  for (std::string& name : names) name = graph ? graph->interface().CurrentName(name) : name;
  return names;
}

// Nothing if the graph no longer takes the input.
std::optional<std::string> InputNameIn(const Graph* graph, const std::string& input) {
  if (!graph) return input;
  const auto& frozen = graph->interface().frozen_inputs();
  const auto is_it = [&](const auto& entry) { return entry.first == input; };
  const std::string name = graph->interface().CurrentName(input);
  if (std::any_of(frozen.begin(), frozen.end(), is_it) || !graph->Find(TensorName::Parse(name).node)) return {};
  return name;
}

std::map<std::string, Tensor> GivenIn(int round, const Trial::Options& options) {
  return options.batches.empty() ? std::map<std::string, Tensor>() : options.batches[round % options.batches.size()];
}

bool AllWithin(const Errors& errors, double tolerance) {
  return std::all_of(errors.begin(), errors.end(), [&](const auto& entry) { return entry.second <= tolerance; });
}

}  // namespace

Trial::Trial(LoadedGraph reference, std::vector<Call> calls, const Options& options)
    : reference_(std::move(reference)), calls_(std::move(calls)), has_several_batches_(options.batches.size() > 1) {
  std::optional<Error> first;
  // The optimisers take most of the time of a small model, and the reference is right as it is written.
  for (bool onednn : {false, true}) {
    for (bool optimizers : {false, true}) {
      session_options_ = {optimizers, onednn, /*seed=*/1};
      try {
        Record(options);
        return;
      } catch (const Inconclusive&) {
        throw;
      } catch (const Error& error) {
        if (error.code() == absl::StatusCode::kUnavailable) throw;  // No runner would start.
        if (IsTooCostly(error)) throw error.Within("the original cannot be run");
        if (!first) first = error;
      }
    }
  }
  throw Failure("the original does not run on these inputs (", first->what(), "); give real ones with --verify_inputs");
}

void Trial::Record(const Options& options) {
  steps_.clear();
  expected_.clear();
  reference_.Start(session_options_);
  std::vector<int> guesses;
  for (size_t call = 0; call < calls_.size(); ++call) guesses.push_back(FindInputs(call, options));
  for (int round = 1, rounds = RoundsNeeded(options); round < rounds; ++round) {
    for (size_t call = 0; call < calls_.size(); ++call) {
      steps_.push_back({call, SampleInputs(calls_[call].inputs, GivenIn(round, options), guesses[call], round)});
      expected_.push_back(reference_.Run(steps_.back().feeds, calls_[call].outputs));
    }
  }
  reference_.Stop();
  const Behavior& behavior = reference_.behavior();
  if (!behavior.keeps_state && !behavior.draws_random_numbers) return;
  // The guesses that were passed over have left their mark on the state.
  if (std::any_of(guesses.begin(), guesses.end(), [](int guess) { return guess > 0; }))
    expected_ = Play(reference_, nullptr, session_options_);
  FindRandomOutputs();
}

int Trial::FindInputs(size_t index, const Options& options) {
  const Call& call = calls_[index];
  std::exception_ptr first;
  for (int guess = 0; guess < kInputGuesses; ++guess) {
    try {
      Feeds feeds = SampleInputs(call.inputs, GivenIn(0, options), guess);
      std::vector<Tensor> results = reference_.Run(feeds, call.outputs);
      if (std::none_of(results.begin(), results.end(), HasFiniteValue))
        throw Inconclusive("its outputs are empty or not finite on these inputs; give real ones with --verify_inputs");
      if (guess < kSignedGuesses && std::any_of(results.begin(), results.end(), HasNan)) continue;
      // Dropout whose keep probability is an input stops being random under the next guess.
      const auto is_scalar = [](const auto& feed) { return feed.second.rank() == 0 && IsFloat(feed.second.dtype()); };
      if (guess == 0 && reference_.behavior().draws_random_numbers &&
          std::any_of(feeds.begin(), feeds.end(), is_scalar))
        continue;
      steps_.push_back({index, std::move(feeds)});
      expected_.push_back(std::move(results));
      return guess;
    } catch (const Error& error) {
      if (IsTooCostly(error) || !reference_.running()) throw;
      if (!first) first = std::current_exception();
    }
  }
  std::rethrow_exception(first);
}

int Trial::RoundsNeeded(const Options& options) const {
  const bool only_one = reference_.behavior().keeps_state && options.first_call_only;
  if (has_several_batches_ && !only_one) return options.batches.size();
  if (reference_.behavior().keeps_state) return options.first_call_only ? 1 : kRoundsWithState;
  int64_t fewest = kFewestLabels;
  for (const std::vector<Tensor>& results : expected_) {
    for (const Tensor& result : results) {
      if (IsDiscrete(result.dtype()) && result.size() > 0) fewest = std::min(fewest, result.size());
    }
  }
  return options.lossy && GivenIn(0, options).empty() ? (kFewestLabels + fewest - 1) / fewest : 1;
}

// An output that is the same under two seeds by chance does no harm, since other graphs are run under the first.
void Trial::FindRandomOutputs() {
  constexpr double kSummationNoise = 1e-5;
  SessionOptions reseeded = session_options_;
  ++reseeded.seed;
  reseeded.seeds_differ = true;
  const Errors errors = Between(expected_, Play(reference_, nullptr, reseeded), Precision::kFloat);
  for (const auto& [output, error] : errors) {
    if (error > kSummationNoise) random_outputs_.insert(output);
  }
  const auto is_random = [&](const std::string& output) { return random_outputs_.count(output) > 0; };
  for (const Call& call : calls_) {
    if (std::all_of(call.outputs.begin(), call.outputs.end(), is_random))
      throw Inconclusive("its outputs are random: two runs on the same inputs differ");
  }
}

Trial::Results Trial::Play(LoadedGraph& loaded, const Graph* graph, const SessionOptions& options) const {
  loaded.Start(options);
  Results results;
  for (const Step& step : steps_) {
    Feeds feeds;
    for (const auto& [input, value] : step.feeds) {
      if (const std::optional<std::string> name = InputNameIn(graph, input)) feeds.emplace_back(*name, value);
    }
    results.push_back(loaded.Run(feeds, NamesIn(graph, calls_[step.call].outputs)));
  }
  loaded.Stop();
  return results;
}

std::vector<Tensor> Trial::Rounds(const Results& results, size_t call, size_t output) const {
  std::vector<Tensor> values;
  for (size_t step = call; step < results.size(); step += calls_.size()) values.push_back(results[step][output]);
  return values;
}

std::vector<std::string> Trial::OutputsWithoutValues() const {
  std::vector<std::string> names;
  for (size_t call = 0; call < calls_.size(); ++call) {
    for (size_t i = 0; i < calls_[call].outputs.size(); ++i) {
      const std::vector<Tensor> values = Rounds(expected_, call, i);
      if (std::none_of(values.begin(), values.end(), HasFiniteValue)) names.push_back(calls_[call].outputs[i]);
    }
  }
  return names;
}

void Trial::CountAgreement(const Results& found) {
  last_agreement_.clear();
  for (size_t call = 0; call < calls_.size(); ++call) {
    for (size_t i = 0; i < calls_[call].outputs.size(); ++i) {
      const Agreement agreement = TopClassAgreement(Rounds(expected_, call, i), Rounds(found, call, i));
      const std::string& output = calls_[call].outputs[i];
      if (agreement.samples > 0 && !random_outputs_.count(output)) last_agreement_[output] = agreement;
    }
  }
}

Errors Trial::Between(const Results& expected, const Results& found, Precision precision) const {
  Errors errors;
  for (size_t call = 0; call < calls_.size(); ++call) {
    for (size_t i = 0; i < calls_[call].outputs.size(); ++i) {
      const std::string& output = calls_[call].outputs[i];
      std::vector<Tensor> want = Rounds(expected, call, i), got = Rounds(found, call, i);
      // The size of ordinary values shows only over all samples, however they were split into batches.
      if (has_several_batches_) JoinAlike(want, got);
      double share = 0;
      for (size_t round = 0; round < want.size(); ++round) {
        const Tensor &a = want[round], &b = got[round];
        if (random_outputs_.count(output) && a.dtype() == b.dtype() && a.rank() == b.rank()) continue;
        double error = Difference(a, b, precision);
        if (IsDiscrete(a.dtype())) error = share += error / want.size();
        errors[output] = std::max(errors[output], error);
      }
    }
  }
  return errors;
}

LoadedGraph Trial::Load(const Graph& graph, const Setup& initializers) const {
  const Call all = Merged(calls_);
  Ends ends{{}, NamesIn(&graph, all.outputs)};
  for (const InputSpec& input : all.inputs) {
    if (const std::optional<std::string> name = InputNameIn(&graph, input.name)) ends.inputs.push_back(*name);
  }
  return {graph, ends, {initializers, {{}, NamesIn(&graph, all.targets)}}};
}

const Trial::Results* Trial::ExpectedUnder(Settings settings) {
  const auto [optimizers, onednn] = settings;
  if (optimizers == session_options_.optimizers && onednn == session_options_.onednn) return &expected_;
  const auto [entry, added] = expected_under_.try_emplace({optimizers, onednn});
  try {
    if (added) entry->second = Play(reference_, nullptr, {optimizers, onednn, session_options_.seed});
  } catch (const Error&) {
    reference_.Stop();
  }
  return entry->second ? &*entry->second : nullptr;
}

std::optional<Errors> Trial::Measure(const Graph& graph, LoadedGraph& loaded, Settings settings, Precision precision,
                                     double tolerance) {
  SessionOptions options{settings.optimizers, settings.onednn, session_options_.seed};
  options.seconds *= 2;  // A reference that only just finished must not make a mismatch.
  Results found;
  try {
    found = Play(loaded, &graph, options);
  } catch (const Error&) {
    if (ExpectedUnder(settings)) throw;
    return std::nullopt;
  }
  CountAgreement(found);
  // The optimisers and oneDNN change some results, and it is right to agree with the reference either way.
  Errors errors = Between(expected_, found, precision);
  for (bool optimizers : {false, true}) {
    if (AllWithin(errors, tolerance)) break;
    const Results* expected = ExpectedUnder({optimizers, settings.onednn});
    if (expected) errors = Between(*expected, found, precision);
  }
  return errors;
}

}  // namespace graph_transforms
