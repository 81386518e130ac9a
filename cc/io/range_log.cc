#include "cc/io/range_log.h"

#include <cmath>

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

}  // namespace

std::map<std::string, LoggedRanges> ParseRangeLog(std::string_view log) {
  constexpr std::string_view kMarker = "__print__;__requant_min_max:";
  std::map<std::string, LoggedRanges> ranges;
  for (std::string_view line : absl::StrSplit(log, absl::ByAnyChar("\r\n"))) {
    const size_t marker = line.find(kMarker);
    if (marker == line.npos || absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "#")) continue;
    std::string_view name = line.substr(0, marker), numbers = line.substr(marker + kMarker.size());
    name.remove_prefix(name.rfind(';') + 1);
    float min, max;
    if (!ConsumeBracketedNumber(numbers, min) || !ConsumeBracketedNumber(numbers, max)) continue;
    if (name.empty() || absl::StartsWith(numbers, "[")) continue;
    LoggedRanges& logged = ranges[std::string(name)];
    logged.mins.push_back(min);
    logged.maxes.push_back(max);
  }
  return ranges;
}

}  // namespace graph_transforms
