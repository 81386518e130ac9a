#include "cc/pipeline/verifier.h"

#include <cmath>

#include "cc/rewrite/worklist.h"
#include "cc/runtime/runner.h"

namespace graph_transforms {
namespace {

bool AnyTransform(const Pipeline& pipeline, absl::FunctionRef<bool(const Transform&)> holds) {
  for (size_t step = 0; step < pipeline.size(); ++step) {
    if (holds(pipeline.transform(step))) return true;
  }
  return false;
}

bool IsVerifiedByDefault(const Transform& transform) {
  return transform.lossy || transform.name == "optimize_for_inference";
}

bool DropsUpdates(const Transform& transform) {
  return transform.name == "drop_training_updates" || transform.name == "strip_pruning_vars";
}

bool FitsRangesToData(const Transform& transform) { return transform.name == "freeze_requantization_ranges"; }

bool AsksForVerification(const Request& request) {
  return request.verify.value_or(!request.verify_inputs.empty() || request.verify_tolerance);
}

}  // namespace

std::unique_ptr<Verifier> Verifier::For(const Request& request, const Pipeline& pipeline) {
  const bool by_default = request.always_try_to_verify || AnyTransform(pipeline, IsVerifiedByDefault);
  if (!request.verify.value_or(by_default || AsksForVerification(request))) return nullptr;
  return std::make_unique<Verifier>(request, pipeline);
}

Verifier::Verifier(const Request& request, const Pipeline& pipeline)
    : pipeline_(pipeline),
      required_(request.always_try_to_verify ? request.verify.value_or(false) : AsksForVerification(request)) {
  Runner::StartAhead();
}

void Verifier::Verify(Model& model, Accuracy& accuracy, Report& report) const {
  ReferenceOptions options = accuracy.reference_options();
  options.first_call_only = AnyTransform(pipeline_, DropsUpdates);
  Reference reference(original_, *model.graph, model, options);
  const Comparison comparison = reference.Compare(*model.graph, options.lossy);
  std::optional<std::string> why = reference.why_incomplete();
  if (comparison.mismatch) {
    const std::optional<size_t> step = Culprit(reference, accuracy);
    if (!step)
      throw Failure("verification failed after freezing the model: ", *comparison.mismatch, ". Nothing was written");
    const Transform& culprit = pipeline_.transform(*step);
    const bool inputs_at_fault =
        FitsRangesToData(culprit) && options.batches.empty() && std::isfinite(comparison.worst);
    if (!inputs_at_fault) {
      throw Failure("verification failed after ", culprit.name, " (transform ", *step + 1, " of ", pipeline_.size(),
                    "): ", *comparison.mismatch, ". Nothing was written. ", AdviceOn(*step, reference, accuracy),
                    "; if the difference is only small, raise --verify_tolerance");
    }
    why = absl::StrCat("on made-up inputs, which may lie outside the ranges that ", culprit.name, " has fixed, ",
                       *comparison.mismatch, "; give real ones with --verify_inputs");
  }
  if (why && required_) {
    throw Failure("the model was not verified: ", *why,
                  ". Nothing was written. To write it unchecked, use --verify=false");
  }
  report.verification = {why, comparison.tolerance, comparison.errors, comparison.agreement};
  for (std::string& warning : reference.Warnings()) report.warnings.push_back(std::move(warning));
}

// Finds, by halving, the first of the step's rewrites after which the graph is wrong.
std::string Verifier::AdviceOn(size_t culprit, Reference& reference, Accuracy& accuracy) const {
  const Transform& transform = pipeline_.transform(culprit);
  if (transform.name != "optimize_for_inference") return "Leave that step out";
  Graph before = *frozen_;
  Report unused;
  bool lossy = false;
  for (size_t step = 0; step < culprit; ++step) {
    pipeline_.RunStep(step, before, unused, accuracy);
    lossy |= pipeline_.transform(step).lossy;
  }
  std::string advice = "Leave that step out";
  for (int64_t right = -1, wrong = std::numeric_limits<int32_t>::max(), tried = wrong; wrong - right > 1;
       tried = (right + wrong) / 2) {
    Graph graph = before;
    RewriteLimit limit(tried);
    pipeline_.RunStep(culprit, graph, unused, accuracy);
    if (!reference.Compare(graph, lossy).mismatch) {
      right = tried;
      continue;
    }
    wrong = tried - std::max<int64_t>(limit.left, 0);
    advice = wrong == 0 ? "Leave that step out"
                        : absl::StrCat("The rule at fault is ", limit.last_rule, ", at node '", limit.last_node,
                                       "'. Turn it off with ", transform.name, "(skip=", limit.last_rule, ")");
  }
  return advice;
}

// It is the step after the last point at which the graph was right. Earlier graphs may not run for good reasons, such
// as an update on a branch that a later step removes.
std::optional<size_t> Verifier::Culprit(Reference& reference, Accuracy& accuracy) const {
  Graph graph = *frozen_;
  std::optional<size_t> culprit;
  bool lossy = false;
  for (size_t step = 0; step < pipeline_.size(); ++step) {
    if (!reference.Compare(graph, lossy).mismatch) culprit = step;
    Report unused;
    pipeline_.RunStep(step, graph, unused, accuracy);
    lossy |= pipeline_.transform(step).lossy;
  }
  return culprit;
}

}  // namespace graph_transforms
