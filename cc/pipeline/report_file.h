// Writes the report, as JSON or HTML, to the file that --report names.
#pragma once

#include <string>
#include <vector>

#include "cc/io/files.h"
#include "cc/pipeline/report.h"

namespace graph_transforms {

// Turns a report's JSON into a web page. That is done in Python, so only the Python package sets this.
inline std::string (*make_report_page)(const std::string& json) = nullptr;

// Refuses a name that says neither JSON nor HTML, and a place that is, or lies within, one of `in_use`.
void CheckReportFile(const Path& path, const std::vector<Path>& in_use);

void WriteReportFile(const Path& path, const Report& report);

}  // namespace graph_transforms
