#include "cc/pipeline/editable_model.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "cc/edit/models.h"
#include "cc/freeze/input_shapes.h"
#include "cc/graph/writer.h"
#include "cc/io/tracing.h"
#include "cc/pipeline/accuracy.h"
#include "cc/pipeline/plugins.h"
#include "cc/runtime/clock.h"
#include "cc/runtime/kernels.h"

namespace graph_transforms {
namespace {

template <typename Item>
void Append(const std::vector<Item>& more, std::vector<Item>& items) {
  items.insert(items.end(), more.begin(), more.end());
}

void AppendWork(const Report& more, Report& report) {
  Append(more.steps, report.steps);
  Append(more.declined, report.declined);
  Append(more.notes, report.notes);
  Append(more.warnings, report.warnings);
  Append(more.masked, report.masked);
  report.seconds += more.seconds;
}

std::function<void(Graph&)> Redoing(const Request& request, size_t step) {
  return [transforms = request.transforms, files = request.plugin, step](Graph& graph) {
    const PluginScope plugins(files);
    const Pipeline pipeline(transforms);
    const Request plain;
    Model bare;
    Accuracy accuracy(pipeline, bare, plain, /*verified=*/false);
    Report unused;
    pipeline.RunStep(step, graph, unused, accuracy);
  };
}

// The working folder may change while the model is open.
void MakeAbsolute(std::string& path) {
  if (!path.empty()) path = std::filesystem::absolute(ExpandPath(path));
}

}  // namespace

EditableModel::EditableModel(Request request, const Blob& graph_def) {
  const QuietTensorFlow quiet;
  const absl::Time start = absl::Now();
  if (!NamesLiveModel(request.in_graph)) MakeAbsolute(request.in_graph);
  MakeAbsolute(request.input_checkpoint);
  for (std::string& file : request.plugin) MakeAbsolute(file);
  request.transforms.clear();
  sources_ = {request};
  const PluginScope plugins(request.plugin);
  // Any format may be asked for later, and a SavedModel needs the most.
  request.output_format = "saved_model";
  Original original;
  CopyingInputs([&] { loaded_ = LoadedModel::Load(request, Pipeline(""), &original, graph_def); });
  if (model().checkpoint) std::exchange(model().checkpoint, nullptr)->CheckValuesRead();
  loaded_.to_deploy = false;
  history_ = History(std::move(original));
  loaded_.report.seconds = SecondsSince(start);
}

EditableModel::EditableModel(Part first, Part second, const std::map<std::string, std::string>& links) {
  const QuietTensorFlow quiet;
  loaded_.model = Connect(std::move(first.model), std::move(second.model), links);
  Report& report = loaded_.report;
  for (const Part* part : {&first, &second}) {
    Append(part->sources, sources_);
    AppendWork(part->report, report);
  }
  report.in_graph = absl::StrCat(first.report.in_graph, " + ", second.report.in_graph);
  report.input_format = "connected models";
  report.before = Stats::Of(graph(), model().bytes);
}

Editor& EditableModel::editor() {
  if (!editor_) editor_.emplace(rewriter_.emplace(graph()));
  return *editor_;
}

void EditableModel::DropCaches() {
  editor_.reset();
  rewriter_.reset();
  session_.reset();
}

void EditableModel::Edit(absl::FunctionRef<void(Editor&)> edit, bool sets_weights) {
  std::optional<Model> before;
  if (!editing_) before = model();
  const int64_t edits = graph().edits();
  const absl::Cleanup record = [&] {
    if (graph().edits() == edits) return;
    session_.reset();
    if (before) {
      latest_ = history_.changes.size();
      history_.changes.emplace_back().before = std::move(*before);
      history_.changes.back().only_weights = editing_ = true;
    }
    history_.changes.back().deliberate |= sets_weights;
    history_.changes.back().only_weights &= sets_weights;
  };
  edit(editor());
}

void EditableModel::AcceptChanges() {
  for (size_t index = latest_; index < history_.changes.size(); ++index) history_.changes[index].deliberate = true;
  editing_ = false;
}

void EditableModel::SetOutputs(const std::vector<std::pair<std::string, Output>>& outputs) {
  const QuietTensorFlow quiet;
  Model changed = model();
  std::vector<std::pair<std::string, Output>> in_copy;
  for (const auto& [key, tensor] : outputs) {
    in_copy.emplace_back(key, Output(*changed.graph->FindById(tensor->id()), tensor.port));
  }
  graph_transforms::SetOutputs(changed, in_copy);
  DropCaches();
  latest_ = history_.changes.size();
  history_.changes.emplace_back().before = std::exchange(model(), std::move(changed));
  AcceptChanges();
}

Report EditableModel::Transform(const Request& given) {
  const QuietTensorFlow quiet;
  const absl::Time start = absl::Now();
  Request request = given;
  request.plugin.clear();
  for (const Request& source : sources_) Append(source.plugin, request.plugin);
  Append(given.plugin, request.plugin);
  const PluginScope plugins(request.plugin);
  const Pipeline pipeline(request.transforms);
  if (pipeline.size() == 0) throw Invalid("no transform is named");

  DropCaches();
  graph().RepairColocation();
  std::vector<History::Change> steps;
  request.announce = [&](std::string_view name) {
    steps.push_back({model(), std::string(name), pipeline.transform(steps.size()).traits});
    if (steps.back().traits.applies_rules) steps.back().redo = Redoing(request, steps.size() - 1);
  };
  Report report;
  report.before = Stats::Of(graph(), EncodedSize(graph()));
  absl::Cleanup roll_back = [&] {
    if (!steps.empty()) model() = std::move(steps.front().before);
  };
  Accuracy accuracy(pipeline, model(), request, /*verified=*/true);
  CopyingInputs([&] { pipeline.Run(graph(), report, accuracy, request.announce); });
  steps.back().measured = accuracy.reference_options();
  DescribeResult(report);
  std::move(roll_back).Cancel();

  loaded_.to_deploy |= pipeline.IsForInference();
  latest_ = history_.changes.size();
  editing_ = false;
  // Each entry holds a copy of the graph, so one that changed nothing is not kept.
  if (graph().edits() != steps.front().before.graph->edits()) {
    std::move(steps.begin(), steps.end(), std::back_inserter(history_.changes));
  }
  report.seconds = SecondsSince(start);
  AppendWork(report, loaded_.report);
  return report;
}

Feeds EditableModel::Run(const Feeds& feeds, std::vector<std::string> outputs) {
  const QuietTensorFlow quiet;
  const Interface& interface = graph().interface();
  if (outputs.empty()) {
    std::vector<std::string> listed = interface.ListedNames(Interface::kOutputs);
    const auto& signatures = model().signatures;
    if (const auto chosen = signatures.find(kDefaultSignature); signatures.size() > 1 && chosen != signatures.end()) {
      listed = EndsOfSignatures(model())[std::distance(signatures.begin(), chosen)].outputs;
    }
    for (const std::string& name : listed) {
      const Output tensor = graph().GetTensor(interface.CurrentName(name), "output");
      if (OutputCount(*tensor) != 0) outputs.push_back(SpellEdge(tensor));
    }
  }
  Ends ends{{}, outputs};
  for (const auto& [name, value] : feeds) {
    ends.inputs.push_back(name);
    const Output input = graph().GetTensor(name, "input");
    const PartialShape shape = IsAnyPlaceholder(*input) ? DeclaredShape(*input) : std::nullopt;
    if (MergeShapes(shape, value.dims())) continue;
    throw Invalid("the array for '", name, "' has the shape ", ShapeString(value.dims()), ", but the model takes ",
                  ShapeString(shape));
  }
  if (!session_ || !session_->running() || ends.inputs != session_ends_.inputs || outputs != session_ends_.outputs) {
    session_.emplace(graph(), ends, std::vector{InitializerSetup(graph(), model())});
    session_ends_ = ends;
  }
  Feeds results;
  for (Tensor& value : session_->Run(feeds)) results.emplace_back(outputs[results.size()], std::move(value));
  return results;
}

EditableModel::Part EditableModel::ToPart(const Request& request) const {
  const QuietTensorFlow quiet;
  Part part{SeparateCopy(loaded_.model), loaded_.report, sources_};
  if (loaded_.model.HasExtraAssets()) part.report.warnings.push_back("a connected model does not keep assets.extra");
  Report checked;
  if (!history_.changes.empty()) history_.Verify(loaded_.model, request, checked);
  if (checked.verification && checked.verification->why_not_verified) {
    part.report.warnings.push_back("a part was not verified: " + *checked.verification->why_not_verified);
  }
  return part;
}

Report EditableModel::Save(const Request& request) const {
  const QuietTensorFlow quiet;
  const absl::Time start = absl::Now() - absl::Seconds(loaded_.report.seconds);
  for (Request source : sources_) {
    std::error_code ignored;
    const bool is_gone = !std::filesystem::exists(source.in_graph, ignored) && !FindCheckpoint(source.in_graph);
    if (is_gone) source.in_graph.clear();
    CheckDestination(request, source);
  }
  LoadedModel result = loaded_;
  result.model.graph->RepairColocation();
  result.Finish(request);
  history_.Verify(result.model, request, result.report);
  result.Write(request, start);
  return result.report;
}

Rope EditableModel::ToGraphDef() const {
  LoadedModel result = loaded_;
  result.model.graph->RepairColocation();
  return result.Encode();
}

void EditableModel::DescribeResult(Report& report) const {
  report.in_graph = loaded_.report.in_graph;
  report.input_format = report.output_format = loaded_.report.input_format;
  report.inputs = graph().interface().Names(Interface::kInputs);
  report.outputs = graph().interface().Names(Interface::kOutputs);
  report.after = Stats::Of(graph(), EncodedSize(graph()));
  report.largest_weights = LargestWeights(graph());
}

Report EditableModel::Describe() const {
  Report report = loaded_.report;
  DescribeResult(report);
  return report;
}

}  // namespace graph_transforms
