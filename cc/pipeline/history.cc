#include "cc/pipeline/history.h"

#include <algorithm>

#include "cc/io/npz.h"
#include "cc/pipeline/verifier.h"

namespace graph_transforms {
namespace {

// The model as a reference, in which listed tensors go by the names under which they were listed.
Original AsOriginal(const Model& model) {
  auto graph = std::make_unique<Graph>(*model.graph);
  const Interface& interface = graph->interface();
  for (auto part : {Interface::kInputs, Interface::kOutputs, Interface::kInitializers, Interface::kAssetPaths}) {
    for (const std::string& listed : interface.ListedNames(part)) {
      const std::string_view name = TensorName::Parse(listed).node;
      Node* node = graph->Find(interface.CurrentName(name));
      if (!node || node->name() == name) continue;
      if (Node* holder = graph->Find(name)) graph->Rename(*holder, absl::StrCat(name, "/later"));
      graph->Rename(*node, name);
    }
  }
  const std::vector<std::string> initializers = interface.Names(Interface::kInitializers);
  return {std::move(graph), std::nullopt, initializers, model.assets};
}

void Merge(const Verification& part, std::optional<Verification>& all) {
  if (!all) all.emplace();
  if (!all->why_not_verified) all->why_not_verified = part.why_not_verified;
  all->tolerance = std::max(all->tolerance, part.tolerance);
  for (const auto& [output, agreement] : part.agreement) all->agreement[output] = agreement;
  for (const auto& [output, error] : part.errors) all->errors[output] = std::max(all->errors[output], error);
}

}  // namespace

void History::Verify(const Model& now, const Request& request, Report& report) const {
  if (request.verify == false) return;
  bool needs_trial_run = true;
  for (size_t begin = 0, end = 0; begin <= changes.size(); begin = ++end) {
    while (end < changes.size() && !changes[end].deliberate) ++end;
    const bool is_last = end == changes.size();
    const bool asked = AsksForVerification(request) && (begin == 0 || is_last);
    if (end > begin || asked || (is_last && needs_trial_run)) {
      VerifyPart(begin, end, now, request, report);
      needs_trial_run = false;
    }
    // A model that was loaded is taken to run.
    if (!is_last) needs_trial_run = (needs_trial_run && (begin > 0 || !loaded_.graph)) || !changes[end].only_weights;
  }
  const auto is_deliberate = [](const Change& change) { return change.deliberate; };
  if (!loaded_.graph || std::any_of(changes.begin(), changes.end(), is_deliberate)) {
    report.notes.push_back("the results were changed on purpose; verification covers only the other changes");
  }
}

void History::VerifyPart(size_t begin, size_t end, const Model& now, const Request& request, Report& report) const {
  const auto before = [&](size_t index) -> const Model& {
    return index < changes.size() ? changes[index].before : now;
  };
  std::vector<Verifier::Step> steps;
  ReferenceOptions options;
  for (size_t index = begin; index < end; ++index) {
    const ReferenceOptions& measured = changes[index].measured;
    options.lossy |= changes[index].traits.lossy;
    options.tolerance = std::max(options.tolerance, measured.tolerance);
    if (!measured.batches.empty()) options.batches = measured.batches;
    const auto restore = [&after = before(index + 1)](Graph& graph) { graph = *after.graph; };
    steps.push_back(
        {changes[index].transform, changes[index].traits, changes[index].redo ? changes[index].redo : restore});
  }
  if (request.verify_tolerance) options.tolerance = request.verify_tolerance;
  if (!request.verify_inputs.empty()) options.batches = {ReadNpz(ExpandPath(request.verify_inputs))};
  Verifier verifier(request);
  verifier.original() = begin == 0 && loaded_.graph && loaded_.HasItsCheckpoint() ? loaded_ : AsOriginal(before(begin));
  verifier.RememberFrozen(*before(begin).graph);
  Model result = before(end);
  std::optional<Verification> all = report.verification;
  verifier.Verify(result, steps, options, report);
  Merge(*report.verification, all);
  report.verification = all;
}

}  // namespace graph_transforms
