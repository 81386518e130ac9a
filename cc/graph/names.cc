#include "cc/graph/names.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace graph_transforms {
namespace {

bool MayStartName(char c) { return absl::ascii_isalnum(c) || c == '.'; }
bool MayContinueName(char c) { return MayStartName(c) || c == '_' || c == '/' || c == '-' || c == '>'; }

// How many characters must be inserted, deleted or replaced to turn one text into the other.
int64_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<int64_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char c : a) {
    int64_t diagonal = row[0]++;
    for (size_t i = 0; i < b.size(); ++i) {
      diagonal = std::exchange(row[i + 1], std::min({row[i] + 1, row[i + 1] + 1, diagonal + (c != b[i])}));
    }
  }
  return row.back();
}

}  // namespace

TensorName TensorName::Parse(std::string_view text) {
  if (!text.empty() && text.front() == '^') return {text.substr(1), kControlPort};
  size_t digits = text.size();
  while (digits > 0 && absl::ascii_isdigit(text[digits - 1])) --digits;
  int port = 0;
  if (digits > 1 && text[digits - 1] == ':' && absl::SimpleAtoi(text.substr(digits), &port)) {
    return {text.substr(0, digits - 1), port};
  }
  return {text, 0};
}

std::string ShortName(std::string_view tensor) {
  const TensorName name = TensorName::Parse(tensor);
  return std::string(name.port == 0 ? name.node : tensor);
}

bool IsLegalNodeName(std::string_view name) {
  return !name.empty() && MayStartName(name.front()) && std::all_of(name.begin(), name.end(), MayContinueName);
}

std::string ToLegalNodeName(std::string_view text) {
  std::string name(text);
  std::replace_if(name.begin(), name.end(), std::not_fn(MayContinueName), '_');
  return IsLegalNodeName(name) ? name : "node" + name;
}

std::vector<std::string> SplitNames(std::string_view list) {
  std::vector<std::string> names;
  for (std::string_view name : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
    names.emplace_back(absl::StripAsciiWhitespace(name));
  }
  return names;
}

std::string DidYouMean(std::string_view name, const std::vector<std::string_view>& candidates) {
  constexpr size_t kMostSuggestions = 3;
  constexpr size_t kLongestName = 256;  // The distance takes quadratic time.
  if (name.size() > kLongestName) return "";
  const int64_t limit = std::max<int64_t>(2, name.size() / 3);
  std::vector<std::pair<int64_t, std::string_view>> close;
  for (std::string_view candidate : candidates) {
    int64_t distance = std::abs(static_cast<int64_t>(candidate.size()) - static_cast<int64_t>(name.size()));
    if (distance <= limit) distance = EditDistance(name, candidate);
    if (distance <= limit || absl::StrContainsIgnoreCase(candidate, name)) close.emplace_back(distance, candidate);
  }
  if (close.empty()) return "";
  std::sort(close.begin(), close.end());
  close.resize(std::min(close.size(), kMostSuggestions));
  const auto quote = [](std::string* out, const auto& entry) { absl::StrAppend(out, "'", entry.second, "'"); };
  return absl::StrCat(" Did you mean ", absl::StrJoin(close, " or ", quote), "?");
}

}  // namespace graph_transforms
