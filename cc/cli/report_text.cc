#include "cc/cli/report_text.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_format.h"
#include "cc/cli/terminal.h"

namespace graph_transforms {
namespace {

constexpr size_t kMostOpRows = 12;

std::string Row(std::string_view label, const absl::AlphaNum& before, const absl::AlphaNum& after) {
  return Line(absl::StrFormat("%-30s %14s %14s", label, before.Piece(), after.Piece()));
}

// The op types whose counts changed most.
std::string OpRows(const Report& report) {
  std::map<std::string, std::pair<int64_t, int64_t>> counts;
  for (const auto& [op, count] : report.before.ops) counts[op].first = count;
  for (const auto& [op, count] : report.after.ops) counts[op].second = count;
  std::vector<std::pair<int64_t, std::string>> changed;
  for (const auto& [op, count] : counts) {
    if (count.first != count.second) changed.emplace_back(-std::abs(count.first - count.second), op);
  }
  std::sort(changed.begin(), changed.end());
  std::string rows;
  for (const auto& [change, op] : absl::MakeConstSpan(changed).subspan(0, kMostOpRows)) {
    rows += Row("  " + op, counts[op].first, counts[op].second);
  }
  if (changed.size() > kMostOpRows) absl::StrAppend(&rows, "  and ", changed.size() - kMostOpRows, " more op types\n");
  return rows;
}

std::string Lines(std::string_view prefix, const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += Line(prefix, line);
  return text;
}

}  // namespace

std::string HumanBytes(int64_t bytes) {
  constexpr const char* kUnits[] = {"kB", "MB", "GB", "TB"};
  if (bytes < 1000) return absl::StrCat(bytes, " B");
  double size = bytes / 1000.0;
  size_t unit = 0;
  for (; size >= 1000 && unit + 1 < std::size(kUnits); ++unit) size /= 1000;
  return absl::StrFormat("%.1f %s", size, kUnits[unit]);
}

std::string RunText(const Report& report, const Options& options) {
  return absl::StrCat(options.quiet
                          ? ""
                          : ReportTable(report, !options.verify_inputs.empty() || !options.calibration_inputs.empty()) +
                                NoteLines(report),
                      options.explain ? DeclinedLines(report) : "", WarningLines(report));
}

std::string ReportTable(const Report& report, bool has_real_inputs) {
  std::string text =
      absl::StrCat("\n", Row("", "before", "after"), Row("format", report.input_format, report.output_format),
                   Row("bytes", HumanBytes(report.before.bytes), HumanBytes(report.after.bytes)),
                   Row("nodes", report.before.nodes, report.after.nodes), OpRows(report), "\n");
  for (const Report::Step& step : report.steps) {
    absl::StrAppendFormat(&text, "%-30s %11.1f ms%s\n", step.name, 1000 * step.seconds,
                          step.error ? "  (failed; skipped)" : "");
  }
  absl::StrAppendFormat(&text, "%-30s %11.1f ms\n", "whole run", 1000 * report.seconds);
  if (!report.masked.empty()) absl::StrAppend(&text, "\n", MaskedTable(report));
  if (report.verification && !report.verification->why_not_verified) {
    absl::StrAppendFormat(&text, "\nVerification passed%s, with a tolerance of %g:\n",
                          has_real_inputs ? "" : " on made-up inputs", report.verification->tolerance);
    for (const auto& [output, error] : report.verification->errors) {
      std::string row = absl::StrFormat("  %-28s error %.2g", output, error);
      if (const auto found = report.verification->agreement.find(output);
          found != report.verification->agreement.end()) {
        const auto [same, samples] = found->second;
        absl::StrAppendFormat(&row, "; the top class agrees on %d of %d samples (%.1f%%)", same, samples,
                              100.0 * same / samples);
      }
      text += Line(row);
    }
  }
  return text;
}

std::string MaskedTable(const Report& report) {
  if (report.masked.empty()) return "";
  MaskedLayer total{"total", 0, 0};
  int width = 30;
  for (const MaskedLayer& layer : report.masked) {
    total.values += layer.values;
    total.zeros += layer.zeros;
    width = std::max<int>(width, layer.name.size());
  }
  std::string text = absl::StrFormat("%-*s %14s %14s\n", width, "pruned layer", "values", "zeros");
  const auto add_row = [&](const MaskedLayer& layer) {
    const double share = 100.0 * layer.zeros / std::max<int64_t>(layer.values, 1);
    text += Line(absl::StrFormat("%-*s %14d %13.2f%%", width, layer.name, layer.values, share));
  };
  std::for_each(report.masked.begin(), report.masked.end(), add_row);
  add_row(total);
  return text;
}

std::string DeclinedLines(const Report& report) {
  std::string text = report.declined.empty() ? "No rewrite was declined.\n" : "";
  for (const auto& [transform, node, reason] : report.declined)
    text += Line(transform, " declined '", node, "': ", reason);
  return text;
}

std::string NoteLines(const Report& report) { return Lines("note: ", report.notes); }

std::string WarningLines(const Report& report) {
  std::vector<std::string> warnings = report.warnings;
  if (report.verification && report.verification->why_not_verified) {
    warnings.push_back("not verified: " + *report.verification->why_not_verified);
  }
  return Lines("warning: ", warnings);
}

}  // namespace graph_transforms
