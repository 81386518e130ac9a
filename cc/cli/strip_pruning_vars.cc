#include <iostream>

#include "cc/cli/flags.h"
#include "cc/cli/programs.h"
#include "cc/cli/report_text.h"
#include "cc/cli/terminal.h"
#include "cc/io/destination.h"
#include "cc/pipeline/transform_graph.h"

namespace graph_transforms {

int ParseFlagsAndStripPruningVars(const std::vector<std::string>& arguments) {
  Request request;
  std::string output_dir, filename = "pruning_stripped.pb";
  const Program program{
      "strip_pruning_vars",
      "--checkpoint_dir=MODEL --output_node_names=A,B [FLAGS]",
      "Freezes a pruned model into a GraphDef, with each mask multiplied into its weights.",
      {{"checkpoint_dir", &request.in_graph, "MODEL", "a training folder, a checkpoint prefix or a SavedModel"},
       {"output_node_names", &request.outputs, "A,B", "the outputs; for a SavedModel, keys of its signature",
        Option::kCommaList},
       {"input_node_names", &request.inputs, "A,B",
        "nodes to feed, such as an iterator's output; the graph is cut there", Option::kCommaList},
       {"output_dir", &output_dir, "DIR", "where the result goes (default: the system's temporary folder)"},
       {"filename", &filename, "NAME", "the result's name (default: pruning_stripped.pb)"}}};

  return RunProgram(program, arguments, [&](const std::vector<std::string>&) {
    if (request.in_graph.empty()) throw Invalid("--checkpoint_dir is required");
    if (request.outputs.empty())
      throw Invalid("--output_node_names is required; summarize_graph lists the likely ones");
    const Path out = (output_dir.empty() ? std::filesystem::temp_directory_path() : ExpandPath(output_dir)) / filename;
    RefuseNameOfAnotherFormat(out);
    RefuseToDestroyInput(ExpandPath(request.in_graph), out);
    request.transforms = "strip_pruning_vars";
    Report report;
    const Rope graph = TransformFileToGraphDef(request, report);
    // Anyone may have left a link in the temporary folder.
    WriteFile(out, [&](Rope& file) { file.Append(graph); }, output_dir.empty() ? Link::kReplace : Link::kFollow);
    std::cerr << MaskedTable(report) << NoteLines(report) << WarningLines(report) << Line("Wrote ", out.native());
    return 0;
  });
}

}  // namespace graph_transforms
