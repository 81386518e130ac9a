#include "cc/pipeline/transform_graph.h"

#include <iostream>

#include "absl/strings/str_join.h"
#include "cc/cli/flags.h"
#include "cc/cli/programs.h"
#include "cc/cli/report_text.h"
#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

constexpr std::string_view kReferenceIntroduction = R"(# Transforms

A list of transforms is written `name name(key=value, key="1,2")`, and runs from left to right. A value with characters
other than letters, digits and `-./_` needs double quotes. Every transform also takes `ignore_errors=true`: if it then
fails, the run warns and goes on with the graph as it was.

A rewrite that is not certain to keep the results is declined; `--explain` says which, and why. Function bodies are left
as they are unless a transform says otherwise. This page is the output of `transform_graph --help=all`.
)";

std::string HelpOnTransforms(std::string_view topic) {
  if (!topic.empty() && topic != "all") return FindTransform(topic).Describe();
  std::string text(topic.empty() ? "Transforms (--help=NAME describes one, and --help=all every one):\n"
                                 : kReferenceIntroduction);
  for (const auto& [name, transform] : AllTransforms()) {
    absl::StrAppend(&text, topic.empty() ? absl::StrCat("  ", name, "\n") : "\n" + transform.Describe());
  }
  return text;
}

}  // namespace

int ParseFlagsAndTransformGraph(const std::vector<std::string>& arguments) {
  Request request;
  std::vector<std::string> inputs, outputs, tags;
  bool quiet = false, explain = false;
  const Program program{
      "transform_graph",
      "--in_graph=MODEL --out_graph=PATH [FLAGS]",
      "Rewrites a TensorFlow model for deployment.",
      {{"in_graph", &request.in_graph, "MODEL", "a GraphDef (binary or text), a SavedModel folder, or a checkpoint"},
       {"out_graph", &request.out_graph, "PATH", "where the result goes; it is left as it was if anything fails"},
       {"inputs", &inputs, "A,B", "the tensors that will be fed (default: the signature's, or every placeholder)"},
       {"outputs", &outputs, "C,D", "the tensors that will be fetched (default: the signature's, or the likely ones)"},
       {"transforms", &request.transforms, "LIST",
        "the transforms to apply, in order (default: optimize_for_inference)"},
       {"signature", &request.signature, "KEY", kSignatureHelp},
       {"tags", &tags, "A,B", kTagsHelp},
       {"output_format", &request.output_format, "FORMAT",
        "graph_def (default), or saved_model, which keeps all signatures"},
       {"output_as_text", &request.output_as_text, "", "writes the GraphDef as text"},
       {"verify", &request.verify, "", "runs the model before and after, and fails if the results differ"},
       {"verify_inputs", &request.verify_inputs, "FILE.npz", "verifies on these inputs instead of made-up ones"},
       {"verify_tolerance", &request.verify_tolerance, "X",
        "the relative error allowed (default: 0.001, or 0.25 after a lossy transform)"},
       {"load_library", &request.load_library, "FILE", "loads a library of custom ops first; may repeat"},
       {"explain", &explain, "", "lists each rewrite that was declined, with its node and reason"},
       {"quiet", &quiet, "", "prints only warnings and errors"}},
      0,
      HelpOnTransforms};

  return RunProgram(program, arguments, [&](const std::vector<std::string>&) {
    request.inputs = SplitNames(absl::StrJoin(inputs, ","));
    request.outputs = SplitNames(absl::StrJoin(outputs, ","));
    request.tags = SplitNames(absl::StrJoin(tags, ","));
    if (ParseTransformParameters(request.transforms).empty())
      throw Invalid("--transforms is empty; name one, or leave the flag out");
    if (!quiet) request.announce = [](std::string_view name) { std::cerr << "Applying " << name << "\n"; };
    const Report report = TransformFile(request);
    if (!quiet) std::cerr << ReportTable(report) << NoteLines(report);
    if (explain) std::cerr << DeclinedLines(report);
    std::cerr << WarningLines(report);
    return 0;
  });
}

}  // namespace graph_transforms
