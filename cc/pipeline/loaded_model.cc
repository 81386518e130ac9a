#include "cc/pipeline/loaded_model.h"

#include "absl/strings/str_join.h"
#include "cc/freeze/initializers.h"
#include "cc/freeze/prepare.h"
#include "cc/freeze/signatures.h"
#include "cc/freeze/variables.h"
#include "cc/graph/wire.h"
#include "cc/io/checkpoint.h"
#include "cc/io/destination.h"
#include "cc/io/read_model.h"
#include "cc/io/write_model.h"
#include "cc/pipeline/report_file.h"
#include "cc/runtime/clock.h"
#include "cc/runtime/interrupt.h"
#include "cc/runtime/kernels.h"

namespace graph_transforms {
namespace {

bool WantsSavedModel(const Request& request) { return request.output_format == "saved_model"; }

std::string FormatOf(const Model& model) {
  if (!model.traces.empty()) return "traced model";
  if (model.kind == Model::kGraphDef) return model.was_text ? "text GraphDef" : "GraphDef";
  return model.kind == Model::kCheckpoint ? "checkpoint" : "SavedModel";
}

// A GraphDef has no loader to feed the paths of its assets, so they become defaults.
void DefaultToAssetPaths(Model& model, Report& report) {
  if (!model.traces.empty() && !model.assets.empty()) {
    throw Invalid("the model reads the file '", model.assets.front().name,
                  "', which a GraphDef cannot carry; ask for --output_format=saved_model");
  }
  Rewriter rw(*model.graph);
  for (const Asset& asset : model.assets) {
    Node& node = rw.graph().Get(TensorName::Parse(rw.graph().interface().CurrentName(asset.tensor)).node, "asset");
    const std::string path = std::filesystem::absolute(model.PathOf(asset)).lexically_normal();
    const Tensor default_path({}, {path});
    const std::vector<Output> old_default = node.CopyInputs();
    Node& value = rw.AddConst(node, absl::StrCat(node.name(), "/path"), default_path);
    rw.Become(node, "PlaceholderWithDefault", {value})
        .SetType("dtype", tensorflow::DT_STRING)
        .SetShape("shape", default_path.dims());
    for (const Output& input : old_default) rw.RemoveIfUnused(*input);
    report.notes.push_back(
        absl::StrCat("the graph reads '", path, "'; if that moves, feed its path to '", node.name(), "'"));
  }
  rw.graph().RepairColocation();
}

void FinishGraphDef(Model& model, bool as_text, Report& report) {
  DefaultToAssetPaths(model, report);
  report.initializers = model.graph->interface().Names(Interface::kInitializers);
  if (!report.initializers.empty()) {
    report.notes.push_back(absl::StrCat("run the node '", absl::StrJoin(report.initializers, "' and '"),
                                        "' once before any output, to initialise the graph's tables and state"));
  }
  report.output_format = as_text ? "text GraphDef" : "GraphDef";
}

// The files that a report must not replace. Listing a pipe's would use it up.
std::vector<Path> PathsInUse(const Request& request, const Request& source) {
  std::error_code ignored;
  const bool is_listed = !source.in_graph.empty() && !std::filesystem::is_other(ExpandPath(source.in_graph), ignored);
  std::vector<Path> paths = is_listed ? FilesReadBy(source) : std::vector<Path>();
  paths.push_back(ExpandPath(request.out_graph));
  return paths;
}

}  // namespace

void CheckDestination(const Request& request, const Request& source) {
  if (WantsSavedModel(request) && request.output_as_text)
    throw Invalid("output_as_text is for a graph_def, not a saved_model");
  if (request.out_graph.empty()) throw Invalid("out_graph is required");
  const Path out = ExpandPath(request.out_graph);
  RefuseNameOfAnotherFormat(out);
  if (WantsSavedModel(request)) CheckSavedModelDestination(out);
  if (!source.in_graph.empty()) RefuseToDestroyInput(ExpandPath(source.in_graph), out);
  if (!source.input_checkpoint.empty()) RefuseToDestroyCheckpoint(ExpandPath(source.input_checkpoint), out);
  if (IsFile(out)) RefuseToDestroy(FilesBesidesModel(request), out);
  if (!request.report.empty()) CheckReportFile(ExpandPath(request.report), PathsInUse(request, source));
}

LoadedModel LoadedModel::Load(const Request& request, const Pipeline& pipeline, Original* original,
                              const Blob& graph_def) {
  for (const std::string& library : request.load_library) LoadOpLibrary(ExpandPath(library));
  Model model =
      request.in_graph.empty() ? ReadModelFromBytes(graph_def) : ReadModel(ExpandPath(request.in_graph), request.tags);
  if (model.kind != Model::kSavedModel && !request.tags.empty())
    throw Invalid("the model is not a SavedModel, so it has no tags to choose from");
  const Selection selection{pipeline.NamesBeforeRenaming(request.inputs),
                            pipeline.NamesBeforeRenaming(request.outputs),
                            request.signature,
                            WantsSavedModel(request),
                            request.input_shape,
                            ExpandPath(request.input_checkpoint),
                            request.moving_averages,
                            WantsSavedModel(request) || pipeline.IsForInference()};
  Report report;
  PrepareModel(model, selection, report, original);
  pipeline.CheckListedNames(*model.graph);
  report.in_graph = request.in_graph;
  report.input_format = FormatOf(model);
  report.before = Stats::Of(*model.graph, model.bytes);
  return {std::move(model), std::move(report), selection.to_deploy};
}

void LoadedModel::Finish(const Request& request) {
  Graph& graph = *model.graph;
  if (model.kind != Model::kGraphDef) graph.library().KeepOnlyNeededBy(graph);
  if (model.kind == Model::kGraphDef && (to_deploy || WantsSavedModel(request))) RequireWeights(graph);
  RemarkOnState(graph, report);
  // A graph that is too large is refused before anything goes through its weights.
  if (!WantsSavedModel(request) && model.bytes > wire::kLargestMessage) CheckGraphDefSize(graph);
  if (model.checkpoint) model.checkpoint->CheckValuesRead();
  report.largest_weights = LargestWeights(graph);
  report.inputs = graph.interface().Names(Interface::kInputs);
  report.outputs = graph.interface().Names(Interface::kOutputs);
}

void LoadedModel::Write(const Request& request, absl::Time start_of_run) {
  check_for_interrupt();
  const Path out = ExpandPath(request.out_graph);
  report.out_graph = request.out_graph;
  if (WantsSavedModel(request)) {
    FinishSignatures(model, report);
    report.initializers = model.graph->interface().Names(Interface::kInitializers);
    report.output_format = "SavedModel";
    report.after = Stats::Of(*model.graph, WriteSavedModel(model, out, request.inline_weights, report));
  } else {
    if (out.extension() == ".pbtxt" && !request.output_as_text) {
      report.warnings.push_back(
          absl::StrCat("'", out.native(), "' is binary despite its name; add --output_as_text for text"));
    }
    FinishGraphDef(model, request.output_as_text, report);
    report.after = Stats::Of(*model.graph, WriteGraphDef(*model.graph, out, request.output_as_text, report));
  }
  report.seconds = SecondsSince(start_of_run);
  if (!request.report.empty()) WriteReportFile(ExpandPath(request.report), report);
}

Rope LoadedModel::Encode() {
  FinishGraphDef(model, /*as_text=*/false, report);
  Rope encoded = EncodeGraphDef(*model.graph);
  report.after = Stats::Of(*model.graph, encoded.size());
  return encoded;
}

}  // namespace graph_transforms
