#include "cc/pipeline/transform_graph.h"

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "cc/freeze/initializers.h"
#include "cc/freeze/prepare.h"
#include "cc/freeze/signatures.h"
#include "cc/freeze/variables.h"
#include "cc/graph/wire.h"
#include "cc/io/checkpoint.h"
#include "cc/io/destination.h"
#include "cc/io/read_model.h"
#include "cc/io/write_model.h"
#include "cc/pipeline/driver.h"
#include "cc/pipeline/report_file.h"
#include "cc/pipeline/verifier.h"
#include "cc/runtime/interrupt.h"
#include "cc/runtime/kernels.h"
#include "cc/verify/real_inputs.h"

namespace graph_transforms {
namespace {

bool WantsSavedModel(const Request& request) { return request.output_format == "saved_model"; }

void CheckRequest(const Request& request) {
  if (request.in_graph.empty()) throw Invalid("in_graph is required");
  if (WantsSavedModel(request) && request.output_as_text)
    throw Invalid("output_as_text is for a graph_def, not a saved_model");
}

std::string FormatOf(const Model& model) {
  if (model.kind == Model::kGraphDef) return model.was_text ? "text GraphDef" : "GraphDef";
  return model.kind == Model::kCheckpoint ? "checkpoint" : "SavedModel";
}

// Everything up to the writing.
Model Transformed(const Request& request, Report& report) {
  CheckRequest(request);
  const Pipeline pipeline(request.transforms, request.transforms_folder);
  const std::unique_ptr<Verifier> verifier = Verifier::For(request, pipeline);
  for (const std::string& library : request.load_library) LoadOpLibrary(ExpandPath(library));

  Model model = ReadModel(ExpandPath(request.in_graph), request.tags);
  if (model.kind != Model::kSavedModel && !request.tags.empty())
    throw Invalid("the model is not a SavedModel, so it has no tags to choose from");
  Accuracy accuracy(pipeline, model, request, verifier != nullptr);
  Graph& graph = *model.graph;
  const Selection selection{pipeline.NamesBeforeRenaming(request.inputs),
                            pipeline.NamesBeforeRenaming(request.outputs),
                            request.signature,
                            WantsSavedModel(request),
                            request.input_shape,
                            ExpandPath(request.input_checkpoint),
                            request.moving_averages,
                            WantsSavedModel(request) || pipeline.IsForInference()};
  PrepareModel(model, selection, report, verifier ? &verifier->original() : nullptr);
  pipeline.CheckListedNames(graph);
  report.input_format = FormatOf(model);
  report.before = Stats::Of(graph, model.bytes);

  if (verifier) verifier->RememberFrozen(graph);
  pipeline.Run(graph, report, accuracy, request.announce);
  if (model.kind != Model::kGraphDef) graph.library().KeepOnlyNeededBy(graph);
  if (model.kind == Model::kGraphDef && selection.to_deploy) RequireWeights(graph);
  RemarkOnState(graph, report);
  // A graph that is too large is refused before anything goes through its weights.
  if (!WantsSavedModel(request) && model.bytes > wire::kLargestMessage) CheckGraphDefSize(graph);
  if (model.checkpoint) model.checkpoint->CheckValuesRead();
  report.largest_weights = LargestWeights(graph);
  if (verifier) verifier->Verify(model, accuracy, report);
  check_for_interrupt();
  report.inputs = graph.interface().Names(Interface::kInputs);
  report.outputs = graph.interface().Names(Interface::kOutputs);
  return model;
}

// A GraphDef has no loader to feed the paths of its assets, so they become defaults.
void DefaultToAssetPaths(Model& model, Report& report) {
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
std::vector<Path> PathsInUse(const Request& request) {
  std::error_code ignored;
  const bool is_pipe = std::filesystem::is_other(ExpandPath(request.in_graph), ignored);
  std::vector<Path> paths = is_pipe ? std::vector<Path>() : FilesReadBy(request);
  paths.push_back(ExpandPath(request.out_graph));
  return paths;
}

Report TransformAndWrite(const Request& request) {
  const QuietTensorFlow quiet;
  const absl::Time start = absl::Now();
  CheckRequest(request);
  if (request.out_graph.empty()) throw Invalid("out_graph is required");
  const Path out = ExpandPath(request.out_graph);
  RefuseNameOfAnotherFormat(out);
  if (WantsSavedModel(request)) CheckSavedModelDestination(out);
  RefuseToDestroyInput(ExpandPath(request.in_graph), out);
  if (!request.input_checkpoint.empty()) RefuseToDestroyCheckpoint(ExpandPath(request.input_checkpoint), out);
  if (!request.report.empty()) CheckReportFile(ExpandPath(request.report), PathsInUse(request));

  Report report;
  report.in_graph = request.in_graph;
  report.out_graph = request.out_graph;
  Model model = Transformed(request, report);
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
  report.seconds = absl::ToDoubleSeconds(absl::Now() - start);
  if (!request.report.empty()) WriteReportFile(ExpandPath(request.report), report);
  return report;
}

}  // namespace

Report TransformFile(const Request& request) {
  Report report;
  WatchingInputs([&] { report = TransformAndWrite(request); });
  return report;
}

std::vector<Path> FilesReadBy(Request request) {
  const Pipeline pipeline(request.transforms, request.transforms_folder);
  std::vector<Path> files = ModelFiles(ExpandPath(request.in_graph));
  const auto add = [&](const std::vector<std::string>& paths, bool are_checkpoints) {
    for (const std::string& path : paths) {
      const std::optional<Path> prefix = are_checkpoints ? FindCheckpoint(ExpandPath(path)) : std::nullopt;
      for (const Path& file : prefix ? CheckpointFiles(*prefix) : std::vector{ExpandPath(path)}) files.push_back(file);
    }
  };
  if (const std::string inputs = std::exchange(request.calibration_inputs, ""); !inputs.empty()) {
    for (const Path& file : RealInputs::FilesAt(ExpandPath(inputs))) files.push_back(file);
  }
  for (const Option& option : OptionTable(request)) {
    if (option.kind == Option::kFile || option.kind == Option::kCheckpoint)
      add(option.Strings(), option.kind == Option::kCheckpoint);
  }
  add(pipeline.ValuesOf(Parameter::kFile), /*are_checkpoints=*/false);
  add(pipeline.ValuesOf(Parameter::kCheckpoint), /*are_checkpoints=*/true);
  return files;
}

Rope TransformFileToGraphDef(const Request& request, Report& report) {
  const QuietTensorFlow quiet;
  Model model = Transformed(request, report);
  FinishGraphDef(model, /*as_text=*/false, report);
  Rope encoded = EncodeGraphDef(*model.graph);
  report.after = Stats::Of(*model.graph, encoded.size());
  return encoded;
}

Rope TransformGraph(const Blob& graph_def, std::string_view inputs, std::string_view outputs,
                    std::string_view transforms, Report& report) {
  const QuietTensorFlow quiet;
  const Pipeline pipeline(transforms);
  Model model = ReadModelFromBytes(graph_def);
  PrepareModel(
      model,
      {pipeline.NamesBeforeRenaming(SplitNames(inputs)), pipeline.NamesBeforeRenaming(SplitNames(outputs)), "", false},
      report);
  pipeline.CheckListedNames(*model.graph);
  pipeline.Run(*model.graph, report);
  return EncodeGraphDef(*model.graph);
}

}  // namespace graph_transforms
