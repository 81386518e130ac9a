#include "cc/transforms/quantize/max_error.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "cc/pipeline/accuracy.h"
#include "cc/transforms/quantize/harm.h"

namespace graph_transforms {
namespace {

int64_t BytesIn(const Layer& layer, Form form) {
  return form == Form::kFloat ? layer.float_bytes : form == Form::kCareful ? *layer.careful_bytes : layer.small_bytes;
}

class Search {
 public:
  Search(Accuracy& accuracy, const Graph& graph, const std::vector<Layer>& layers, ApplyForms apply, double limit)
      : accuracy_(accuracy), graph_(graph), layers_(layers), apply_(apply), limit_(limit) {}

  // Leaves every layer in this form, and says whether that is within the limit.
  bool TryForAll(Form form) {
    forms_.assign(layers_.size(), form);
    error_ = ErrorOf(forms_, /*decisive=*/true);
    return error_ <= limit_;
  }

  // Takes each layer that is one step above this form down to it, unless that does harm.
  void StepDownTo(Form form) {
    std::vector<size_t> movable;
    for (size_t i = 0; i < layers_.size(); ++i) {
      const bool has_careful = layers_[i].careful_bytes.has_value();
      if (form == Form::kCareful ? has_careful : !has_careful || forms_[i] == Form::kCareful) movable.push_back(i);
    }
    std::stable_sort(movable.begin(), movable.end(),
                     [&](size_t a, size_t b) { return layers_[a].suspicion > layers_[b].suspicion; });
    std::vector<double> gains;
    for (size_t i : movable)
      gains.push_back(std::max<double>(1, BytesIn(layers_[i], forms_[i]) - BytesIn(layers_[i], form)));
    const auto forms_with = [&](absl::Span<const int> changes) {
      std::vector<Form> forms = forms_;
      for (int change : changes) forms[movable[change]] = form;
      return forms;
    };
    const Harmless harmless = FindHarmless(gains, error_, limit_, [&](absl::Span<const int> changes, bool decisive) {
      return ErrorOf(forms_with(changes), decisive);
    });
    forms_ = forms_with(harmless.changes);
    error_ = harmless.error;
  }

  const std::vector<Form>& forms() const { return forms_; }
  double error() const { return error_; }
  int runs() const { return runs_; }

 private:
  double ErrorOf(const std::vector<Form>& forms, bool decisive) {
    ++runs_;
    Graph candidate = graph_;
    Rewriter rw(candidate);
    apply_(rw, forms);
    return accuracy_.ErrorOf(candidate, decisive);
  }

  Accuracy& accuracy_;
  const Graph& graph_;
  const std::vector<Layer>& layers_;
  const ApplyForms apply_;
  const double limit_;
  std::vector<Form> forms_;
  double error_ = 0;
  int runs_ = 0;
};

void ReportSpared(TransformFuncContext& context, Rewriter& rw, const std::vector<Layer>& layers, const Search& search,
                  double limit, std::string_view careful) {
  constexpr size_t kMostNamed = 12;
  std::vector<std::string> notes;
  int64_t total = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    const Form form = search.forms()[i];
    if (form == Form::kSmall) continue;
    const int64_t cost = BytesIn(layers[i], form) - layers[i].small_bytes;
    const std::string what =
        absl::StrCat("stays ", form == Form::kFloat ? "in float" : careful, ", which costs ", cost, " bytes");
    rw.Decline(*layers[i].node, "for the sake of the outputs it ", what);
    notes.push_back(absl::StrCat("'", layers[i].node->name(), "' ", what));
    total += cost;
  }
  if (notes.empty()) return;
  const std::string summary = absl::StrFormat(
      "%s spared %d of %d layers, at a cost of %d bytes, for an error of %.2g where %.2g is allowed (%d runs)",
      context.transform().name, notes.size(), layers.size(), total, search.error(), limit, search.runs());
  // Sparing everything is within any limit, but not what the user was after.
  const bool did_nothing =
      std::all_of(search.forms().begin(), search.forms().end(), [](Form form) { return form == Form::kFloat; });
  Report& report = context.report();
  constexpr std::string_view kWhy =
      ". If the outputs are sorted or selected, as after non-maximum suppression, any change counts as a large error: "
      "cut before that with --outputs";
  (did_nothing ? report.warnings : report.notes).push_back(absl::StrCat(summary, did_nothing ? kWhy : ""));
  if (notes.size() > kMostNamed) {
    notes[kMostNamed] = absl::StrCat("--explain lists the other ", notes.size() - kMostNamed);
    notes.resize(kMostNamed + 1);
  }
  report.notes.insert(report.notes.end(), notes.begin(), notes.end());
}

}  // namespace

Parameter MaxErrorParameter() {
  return Parameter::Float(kMaxError,
                          "The largest error of the outputs, as verification measures it. The layers that would exceed "
                          "it are spared. Under verification, the default is its tolerance.")
      .AtLeast(0);
}

void QuantizeWithinLimit(TransformFuncContext& context, Rewriter& rw, const std::vector<Layer>& layers,
                         ApplyForms apply, std::string_view careful) {
  const std::vector<Form> as_asked(layers.size(), Form::kAsked);
  const std::optional<double> limit = layers.empty() ? std::nullopt : context.accuracy().Limit();
  if (!limit) return apply(rw, as_asked);
  if (context.Has(kMaxError) && context.accuracy().reference_options().batches.empty()) {
    context.report().warnings.push_back(absl::StrCat(
        kMaxError, " is measured on made-up inputs, and real ones may exceed it; give some with --calibration_inputs"));
  }
  Search search(context.accuracy(), rw.graph(), layers, apply, *limit);
  if (search.TryForAll(Form::kAsked)) return apply(rw, as_asked);
  if (!search.TryForAll(Form::kFloat)) {
    // The fault is another step's, and verification will name it.
    if (!context.Has(kMaxError)) return apply(rw, as_asked);
    throw Failure(
        absl::StrFormat("the outputs are off by %.3g before any layer is quantized here, which is more than %s; "
                        "raise that, or leave out an earlier lossy transform",
                        search.error(), kMaxError));
  }
  search.StepDownTo(Form::kCareful);
  search.StepDownTo(Form::kSmall);
  ReportSpared(context, rw, layers, search, *limit, careful);
  apply(rw, search.forms());
}

}  // namespace graph_transforms
