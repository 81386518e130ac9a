// The command-line programs, as functions that both `main` and the Python commands call.
#pragma once

#include <string>
#include <vector>

namespace graph_transforms {

// Each takes the arguments after the program's name, and returns the exit code.
int ParseFlagsAndTransformGraph(const std::vector<std::string>& arguments);
int ParseFlagsAndSummarizeGraph(const std::vector<std::string>& arguments);
int ParseFlagsAndCompareGraphs(const std::vector<std::string>& arguments);
int ParseFlagsAndStripPruningVars(const std::vector<std::string>& arguments);
int ParseFlagsAndBenchmarkModel(const std::vector<std::string>& arguments);

}  // namespace graph_transforms
