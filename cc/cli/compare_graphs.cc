#include <iostream>

#include "cc/cli/flags.h"
#include "cc/cli/programs.h"
#include "cc/cli/terminal.h"
#include "cc/inspect/compare.h"

namespace graph_transforms {

int ParseFlagsAndCompareGraphs(const std::vector<std::string>& arguments) {
  std::string signature;
  std::vector<std::string> tags;
  const Program program{
      "compare_graphs",
      "MODEL EXPECTED_MODEL [FLAGS]",
      "Exits with 0 if two models have the same nodes, functions and assets, or prints a difference and exits with 1.",
      {{"signature", &signature, "KEY", "compares one signature of a SavedModel (default: all)"},
       {"tags", &tags, "A,B", kTagsHelp, Option::kCommaList}},
      2};

  return RunProgram(program, arguments, [&](const std::vector<std::string>& paths) {
    const Model actual = ReadModelToCompare(paths[0], signature, tags);
    const Model expected = ReadModelToCompare(paths[1], signature, tags);
    const std::optional<std::string> difference = FirstDifference(actual, expected);
    std::cout << Line(difference.value_or("Graphs are equal."));
    return difference ? 1 : 0;
  });
}

}  // namespace graph_transforms
