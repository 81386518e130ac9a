#include "cc/pipeline/transform_graph.h"

#include "absl/time/clock.h"
#include "cc/io/checkpoint.h"
#include "cc/io/read_model.h"
#include "cc/io/write_model.h"
#include "cc/pipeline/loaded_model.h"
#include "cc/pipeline/plugins.h"
#include "cc/pipeline/verifier.h"
#include "cc/runtime/kernels.h"
#include "cc/verify/real_inputs.h"

namespace graph_transforms {
namespace {

void RequireInput(const Request& request) {
  if (request.in_graph.empty()) throw Invalid("in_graph is required");
}

// Everything up to the writing.
LoadedModel Transformed(const Request& request) {
  const PluginScope plugins(request.plugin);
  const Pipeline pipeline(request.transforms, request.transforms_folder);
  const std::unique_ptr<Verifier> verifier = Verifier::For(request, pipeline);
  LoadedModel loaded = LoadedModel::Load(request, pipeline, verifier ? &verifier->original() : nullptr);
  if (verifier) verifier->RememberFrozen(*loaded.model.graph);
  Accuracy accuracy(pipeline, loaded.model, request, verifier != nullptr);
  pipeline.Run(*loaded.model.graph, loaded.report, accuracy, request.announce);
  loaded.Finish(request);
  if (verifier) {
    verifier->Verify(loaded.model, Verifier::StepsOf(pipeline, accuracy), accuracy.reference_options(), loaded.report);
  }
  return loaded;
}

}  // namespace

Report TransformFile(const Request& request) {
  const QuietTensorFlow quiet;
  const absl::Time start = absl::Now();
  RequireInput(request);
  Report report;
  WatchingInputs([&] {
    CheckDestination(request, request);
    LoadedModel loaded = Transformed(request);
    loaded.Write(request, start);
    report = std::move(loaded.report);
  });
  return report;
}

std::vector<Path> FilesReadBy(const Request& request) {
  std::vector<Path> files = ModelFiles(ExpandPath(request.in_graph));
  for (const Path& file : FilesBesidesModel(request)) files.push_back(file);
  return files;
}

std::vector<Path> FilesBesidesModel(Request request) {
  const PluginScope plugins(request.plugin);
  const Pipeline pipeline(request.transforms, request.transforms_folder);
  std::vector<Path> files;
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
  files.insert(files.end(), ActivePlugins().files.begin(), ActivePlugins().files.end());
  return files;
}

Rope TransformFileToGraphDef(const Request& request, Report& report) {
  const QuietTensorFlow quiet;
  RequireInput(request);
  LoadedModel loaded = Transformed(request);
  Rope encoded = loaded.Encode();
  report = std::move(loaded.report);
  return encoded;
}

Rope TransformGraph(const Blob& graph_def, std::string_view inputs, std::string_view outputs,
                    std::string_view transforms, Report& report) {
  const QuietTensorFlow quiet;
  const PluginScope plugins;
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
