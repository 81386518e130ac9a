#include "cc/pipeline/report_file.h"

#include "absl/strings/match.h"
#include "cc/tensor/error.h"

namespace graph_transforms {
namespace {

bool IsPage(const Path& path) { return absl::EndsWithIgnoreCase(path.native(), ".html"); }

}  // namespace

void CheckReportFile(const Path& path, const std::vector<Path>& in_use) {
  if (!IsPage(path) && !absl::EndsWithIgnoreCase(path.native(), ".json"))
    throw Invalid("--report must name a .json or .html file, not '", path.native(), "'");
  if (IsPage(path) && !make_report_page) {
    throw Invalid(
        "this program writes --report only as .json; the transform_graph command that pip installs also writes .html");
  }
  if (IsFolder(path)) throw Invalid("--report names the folder '", path.native(), "'; name a file");
  for (const Path& used : in_use) {
    if (IsWithin(path, used))
      throw Invalid("--report='", path.native(), "' would write to '", used.native(),
                    "', which the run uses; choose another place");
  }
}

void WriteReportFile(const Path& path, const Report& report) try {
  const std::string json = ToJson(report);
  const std::string text = IsPage(path) ? make_report_page(json) : json + "\n";
  WriteFile(path, [&](Rope& out) { out.Append(Blob::View(text)); });
} catch (const Error& error) {
  throw error.Within("the model was written, but not its report");
}

}  // namespace graph_transforms
