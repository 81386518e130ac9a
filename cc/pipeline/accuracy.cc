#include "cc/pipeline/accuracy.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "cc/graph/order.h"
#include "cc/io/npz.h"
#include "cc/verify/real_inputs.h"

namespace graph_transforms {
namespace {

bool TakesLimit(const Transform& transform) {
  return std::any_of(transform.parameters.begin(), transform.parameters.end(),
                     [](const Parameter& parameter) { return parameter.name == kMaxError; });
}

std::optional<double> GivenLimit(const Pipeline& pipeline, size_t step) {
  for (const auto& [key, text] : pipeline.parameters(step)) {
    if (double value; key == kMaxError && absl::SimpleAtod(text, &value)) return value;
  }
  return std::nullopt;
}

// A step that is given no limit leaves room for the lossy steps after it. Errors add up by their squares.
std::vector<std::optional<double>> LimitsOf(const Pipeline& pipeline, std::optional<double> at_end) {
  int lossy = 0;
  for (size_t step = 0; step < pipeline.size(); ++step) lossy += pipeline.transform(step).traits.lossy;
  std::vector<std::optional<double>> limits(pipeline.size());
  std::optional<double> room = at_end;
  for (size_t step = pipeline.size(); step-- > 0;) {
    if (!pipeline.transform(step).traits.lossy) continue;
    if (const std::optional<double> given = GivenLimit(pipeline, step))
      room = std::min(*given, at_end.value_or(*given));
    if (TakesLimit(pipeline.transform(step))) limits[step] = room;
    if (room) *room *= std::sqrt((lossy - 1.0) / lossy);
    --lossy;
  }
  return limits;
}

// The nodes that need a placeholder which is not among the feeds.
NodeMap<bool> NodesOutOfReach(const Graph& graph, const Feeds& feeds) {
  NodeMap<bool> fed, out_of_reach;
  for (const auto& [name, value] : feeds) fed[*graph.GetTensor(name, "input")] = true;
  const auto is_out = [&](Output edge) { return out_of_reach[*edge]; };
  for (const Node* node : TopologicalOrder(graph)) {
    const bool lacks_input = IsPlaceholder(*node) ||
                             std::any_of(node->inputs().begin(), node->inputs().end(), is_out) ||
                             std::any_of(node->controls().begin(), node->controls().end(), is_out);
    out_of_reach[*node] = lacks_input && !fed[*node];
  }
  return out_of_reach;
}

}  // namespace

Accuracy::Accuracy(const Pipeline& pipeline, Model& model, const Request& request, bool verified)
    : pipeline_(pipeline), model_(model), request_(request) {
  bool takes_inputs = false;
  double tolerance = DefaultTolerance(Precision::kLossy);
  for (size_t step = 0; step < pipeline.size(); ++step) {
    options_.lossy |= pipeline.transform(step).traits.lossy;
    takes_inputs |= TakesLimit(pipeline.transform(step));
    tolerance = std::max(tolerance, GivenLimit(pipeline, step).value_or(0));
  }
  if (!request.verify_inputs.empty() && (verified || takes_inputs))
    options_.batches = {ReadNpz(ExpandPath(request.verify_inputs))};
  if (has_calibration_inputs() && !takes_inputs)
    throw Invalid(
        "calibration_inputs is for quantize_nodes, fake_quantize and quantize_weights, and none is in the list");
  options_.tolerance = request.verify_tolerance;
  if (!options_.tolerance && tolerance > DefaultTolerance(Precision::kLossy)) options_.tolerance = tolerance;
  limits_ = LimitsOf(pipeline, verified ? std::optional(options_.tolerance.value_or(tolerance)) : std::nullopt);
}

void Accuracy::BeginStep(size_t step, const Graph& graph) {
  step_ = step;
  const bool measures =
      std::any_of(limits_.begin(), limits_.end(), [](const auto& limit) { return limit.has_value(); });
  if (exact_ || !measures || !pipeline_.transform(step).traits.lossy) return;
  exact_.emplace(graph);
  if (options_.batches.empty() && has_calibration_inputs())
    options_.batches = RealInputs(ExpandPath(request_.calibration_inputs), CallsOf(graph, graph, model_), model_).Few();
}

std::optional<double> Accuracy::Limit() {
  if (!has_limit()) return std::nullopt;
  if (!reference_) reference_.emplace(*exact_, model_, options_);
  const std::optional<std::string> why = reference_->why_incomplete();
  if (why && GivenLimit(pipeline_, step_)) throw Failure(kMaxError, " cannot be measured: ", *why);
  return reference_->empty() ? std::nullopt : limits_[step_];
}

double Accuracy::ErrorOf(const Graph& graph, bool decisive) {
  if (!reference_) throw Failure("a transform asked for its error without a limit to measure it against");
  return reference_->Compare(graph, /*lossy=*/true, decisive ? Reference::kBothWays : Reference::kOneWay).worst;
}

void Accuracy::Watch(const Graph& graph, const std::vector<Output>& tensors,
                     absl::FunctionRef<void(size_t, const Tensor&)> see) {
  const Setup setup = InitializerSetup(graph, model_);
  std::optional<LoadedGraph> loaded;
  std::vector<size_t> reached;
  const RealInputs inputs(ExpandPath(request_.calibration_inputs), CallsOf(graph, graph, model_), model_);
  inputs.ForEachBatch([&](const RealInputs::Batch& batch) {
    const Feeds feeds(batch.feeds.begin(), batch.feeds.end());
    if (!loaded) {
      Feeds all = feeds;
      all.insert(all.end(), setup.feeds.begin(), setup.feeds.end());
      NodeMap<bool> out_of_reach = NodesOutOfReach(graph, all);
      // A tensor that is fed cannot be fetched too, so each is fetched through an Identity.
      Graph tapped = graph;
      Ends ends;
      for (const auto& [name, value] : feeds) ends.inputs.push_back(name);
      for (size_t i = 0; i < tensors.size(); ++i) {
        if (out_of_reach[*tensors[i]]) continue;
        reached.push_back(i);
        Node& tap = tapped.Add("watched", "Identity").SetType("T", tensorflow::DT_FLOAT);
        tap.AddInput({*tapped.FindById(tensors[i]->id()), tensors[i].port});
        ends.outputs.emplace_back(tap.name());
      }
      if (reached.empty()) return;
      loaded.emplace(tapped, ends, std::vector{setup});
    }
    const std::vector<Tensor> values = loaded->Run(feeds);
    for (size_t i = 0; i < values.size(); ++i) see(reached[i], values[i]);
    if (request_.show_progress) request_.show_progress("Calibrating", batch.share_done);
  });
}

}  // namespace graph_transforms
