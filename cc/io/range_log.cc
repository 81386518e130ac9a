#include "cc/io/range_log.h"

#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace graph_transforms {
namespace {

bool ConsumeBracketedNumber(std::string_view& text, float& number) {
  if (!absl::ConsumePrefix(&text, "[")) return false;
  const size_t close = text.find(']');
  if (close == text.npos || !absl::SimpleAtof(text.substr(0, close), &number)) return false;
  text.remove_prefix(close + 1);
  return std::isfinite(number);
}

void ParseLine(std::string_view line, absl::flat_hash_map<std::string_view, LoggedRanges>& ranges) {
  constexpr std::string_view kMarker = "__print__;__requant_min_max:";
  const size_t marker = line.find(kMarker);
  if (marker == line.npos || absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "#")) return;
  std::string_view name = line.substr(0, marker), numbers = line.substr(marker + kMarker.size());
  name.remove_prefix(name.rfind(';') + 1);
  float min, max;
  if (!ConsumeBracketedNumber(numbers, min) || !ConsumeBracketedNumber(numbers, max)) return;
  if (name.empty() || absl::StartsWith(numbers, "[")) return;
  LoggedRanges& logged = ranges[name];
  logged.mins.push_back(min);
  logged.maxes.push_back(max);
}

}  // namespace

std::map<std::string, LoggedRanges> ParseRangeLog(std::string_view log) {
  absl::flat_hash_map<std::string_view, LoggedRanges> ranges;
  // Two searches for one character are many times faster than one for either.
  for (std::string_view lines : absl::StrSplit(log, '\n')) {
    for (std::string_view line : absl::StrSplit(lines, '\r')) ParseLine(line, ranges);
  }
  std::map<std::string, LoggedRanges> sorted;
  for (auto& [name, logged] : ranges) sorted.emplace(name, std::move(logged));
  return sorted;
}

}  // namespace graph_transforms
