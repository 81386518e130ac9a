#include "cc/pipeline/verifier.h"

#include <algorithm>
#include <cmath>

#include "cc/rewrite/worklist.h"
#include "cc/runtime/runner.h"

namespace graph_transforms {
namespace {

using Step = Verifier::Step;

bool IsVerifiedByDefault(const Pipeline& pipeline) {
  for (size_t step = 0; step < pipeline.size(); ++step) {
    const Traits& traits = pipeline.transform(step).traits;
    if (traits.lossy || traits.applies_rules) return true;
  }
  return false;
}

}  // namespace

std::vector<Step> Verifier::StepsOf(const Pipeline& pipeline, Accuracy& accuracy) {
  std::vector<Step> steps;
  for (size_t index = 0; index < pipeline.size(); ++index) {
    const auto redo = [&pipeline, &accuracy, index](Graph& graph) {
      Report unused;
      pipeline.RunStep(index, graph, unused, accuracy);
    };
    steps.push_back({std::string(pipeline.transform(index).name), pipeline.transform(index).traits, redo});
  }
  return steps;
}

bool AsksForVerification(const Request& request) {
  return request.verify.value_or(!request.verify_inputs.empty() || request.verify_tolerance);
}

std::unique_ptr<Verifier> Verifier::For(const Request& request, const Pipeline& pipeline) {
  const bool by_default = request.always_try_to_verify || IsVerifiedByDefault(pipeline);
  if (!request.verify.value_or(by_default || AsksForVerification(request))) return nullptr;
  return std::make_unique<Verifier>(request);
}

Verifier::Verifier(const Request& request)
    : required_(request.always_try_to_verify ? request.verify.value_or(false) : AsksForVerification(request)) {
  Runner::StartAhead();
}

void Verifier::Verify(Model& model, const std::vector<Step>& steps, ReferenceOptions options, Report& report) const {
  options.first_call_only =
      std::any_of(steps.begin(), steps.end(), [](const Step& step) { return step.traits.drops_updates; });
  Reference reference(original_, *model.graph, model, options);
  const Comparison comparison = reference.Compare(*model.graph, options.lossy);
  std::optional<std::string> why = reference.why_incomplete();
  if ((comparison.mismatch || why) && !original_.HasItsCheckpoint()) {
    throw Failure("the checkpoint '", original_.restore->checkpoint.native(),
                  "' changed before it could be verified; run again once nothing writes to it");
  }
  if (comparison.mismatch) {
    const std::optional<size_t> step = Culprit(steps, reference);
    if (!step)
      throw Failure("verification failed after freezing the model: ", *comparison.mismatch, ". Nothing was written");
    const Step& culprit = steps[*step];
    if (culprit.transform.empty()) {
      throw Failure("verification failed after your edits: ", *comparison.mismatch,
                    ". Nothing was written. If they are meant to change the results, call accept_changes() after them");
    }
    const bool inputs_at_fault =
        culprit.traits.fits_ranges && options.batches.empty() && std::isfinite(comparison.worst);
    if (!inputs_at_fault) {
      throw Failure("verification failed after ", culprit.transform, " (transform ", *step + 1, " of ", steps.size(),
                    "): ", *comparison.mismatch, ". Nothing was written. ", AdviceOn(steps, *step, reference),
                    "; if the difference is only small, raise --verify_tolerance");
    }
    why = absl::StrCat("on made-up inputs, which may lie outside the ranges that ", culprit.transform, " has fixed, ",
                       *comparison.mismatch, "; give real ones with --verify_inputs");
  }
  if (why && required_) {
    throw Failure("the model was not verified: ", *why,
                  ". Nothing was written. To write it unchecked, use --verify=false");
  }
  report.verification = {why, comparison.tolerance, comparison.errors, comparison.agreement};
  report.warnings.insert(report.warnings.end(), comparison.warnings.begin(), comparison.warnings.end());
}

// Finds, by halving, the first of the step's rewrites after which the graph is wrong.
std::string Verifier::AdviceOn(const std::vector<Step>& steps, size_t culprit, Reference& reference) const {
  const std::string& transform = steps[culprit].transform;
  if (!steps[culprit].traits.applies_rules) return "Leave that step out";
  Graph before = *frozen_;
  bool lossy = false;
  for (size_t step = 0; step < culprit; ++step) {
    steps[step].redo(before);
    lossy |= steps[step].traits.lossy;
  }
  std::string advice = "Leave that step out";
  for (int64_t right = -1, wrong = std::numeric_limits<int32_t>::max(), tried = wrong; wrong - right > 1;
       tried = (right + wrong) / 2) {
    Graph graph = before;
    RewriteLimit limit(tried);
    steps[culprit].redo(graph);
    if (!reference.Compare(graph, lossy).mismatch) {
      right = tried;
      continue;
    }
    wrong = tried - std::max<int64_t>(limit.left, 0);
    advice = wrong == 0 ? "Leave that step out"
                        : absl::StrCat("The rule at fault is ", limit.last_rule, ", at node '", limit.last_node,
                                       "'. Turn it off with ", transform, "(skip=", limit.last_rule, ")");
  }
  return advice;
}

// It is the step after the last point at which the graph was right. Earlier graphs may not run for good reasons, such
// as an update on a branch that a later step removes.
std::optional<size_t> Verifier::Culprit(const std::vector<Step>& steps, Reference& reference) const {
  Graph graph = *frozen_;
  std::optional<size_t> culprit;
  bool lossy = false;
  for (size_t step = 0; step < steps.size(); ++step) {
    if (!reference.Compare(graph, lossy).mismatch) culprit = step;
    steps[step].redo(graph);
    lossy |= steps[step].traits.lossy;
  }
  return culprit;
}

}  // namespace graph_transforms
