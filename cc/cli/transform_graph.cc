#include "cc/pipeline/transform_graph.h"

#include <iostream>

#include "cc/cli/flags.h"
#include "cc/cli/programs.h"
#include "cc/cli/report_text.h"
#include "cc/cli/terminal.h"
#include "cc/pipeline/plugins.h"

namespace graph_transforms {
namespace {

constexpr std::string_view kReferenceIntroduction = R"(# Transforms

A list of transforms is written `name name(key=value, key="1,2")`, and runs from left to right. A value with characters
other than letters, digits and `-./_` needs double quotes. Every transform also takes `ignore_errors=true`: if it then
fails, the run warns and goes on with the graph as it was.

A rewrite that is not certain to keep the results is declined; `--explain` says which, and why. Function bodies are left
as they are unless a transform says otherwise. This page is the output of `transform_graph --help=all`.
)";

std::string HelpOnTransforms(std::string_view topic, const Request& request) {
  const PluginScope plugins(request.plugin);
  if (!topic.empty() && topic != "all") return FindTransform(topic).Describe();
  std::string text(topic.empty() ? "Transforms (--help=NAME describes one, and --help=all every one):\n"
                                 : kReferenceIntroduction);
  for (const auto& [name, transform] : AllTransforms()) {
    absl::StrAppend(&text, topic.empty() ? absl::StrCat("  ", name, "\n") : "\n" + transform->Describe());
  }
  return text;
}

}  // namespace

int ParseFlagsAndTransformGraph(const std::vector<std::string>& arguments) {
  Request request;
  const Program program{"transform_graph",
                        "--in_graph=MODEL --out_graph=PATH [FLAGS]",
                        "Rewrites a TensorFlow model for deployment.",
                        OptionTable(request),
                        0,
                        [&](std::string_view topic) { return HelpOnTransforms(topic, request); }};

  return RunProgram(program, arguments, [&](const std::vector<std::string>&) {
    if (ParseTransformParameters(request.transforms).empty())
      throw Invalid("--transforms is empty; name one, or leave the flag out");
    if (!request.quiet) request.announce = [](std::string_view name) { std::cerr << "Applying " << name << "\n"; };
    if (!request.quiet) request.show_progress = ProgressBar();
    std::cerr << RunText(TransformFile(request), request);
    return 0;
  });
}

}  // namespace graph_transforms
