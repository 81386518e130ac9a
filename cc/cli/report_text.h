// Formats the report of a run for the terminal.
#pragma once

#include <string>

#include "cc/pipeline/options.h"
#include "cc/pipeline/report.h"

namespace graph_transforms {

// All that transform_graph prints once a run has ended.
std::string RunText(const Report& report, const Options& options);

// Sizes and op counts before and after, the time of each transform, and the result of verification.
std::string ReportTable(const Report& report, bool has_real_inputs);
std::string MaskedTable(const Report& report);
std::string DeclinedLines(const Report& report);
std::string NoteLines(const Report& report);
std::string WarningLines(const Report& report);

std::string HumanBytes(int64_t bytes);

}  // namespace graph_transforms
