#include "cc/pipeline/scanner.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "cc/tensor/error.h"

namespace graph_transforms {
namespace {

// The characters, besides letters and digits, of a name and of a value without quotes.
constexpr std::string_view kInName = "_", kInValue = "-./_";
// These come along unseen when a list is copied from a web page, or read from a file.
constexpr std::string_view kNoBreakSpace = "\u00a0", kByteOrderMark = "\ufeff";

class Cursor {
 public:
  explicit Cursor(std::string_view text) : text_(text), rest_(text) {}

  bool AtEnd() { return SkipSpace(), rest_.empty(); }
  void SkipSpace() {
    do {
      rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    } while (Take(kNoBreakSpace) || Take(kByteOrderMark));
  }
  bool Take(std::string_view literal) { return absl::ConsumePrefix(&rest_, literal); }

  // As many letters, digits and `others` as follow.
  std::string_view TakeMany(std::string_view others) {
    const auto fits = [&](char c) { return absl::ascii_isalnum(c) || others.find(c) != others.npos; };
    const std::string_view taken = rest_.substr(0, std::find_if_not(rest_.begin(), rest_.end(), fits) - rest_.begin());
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // A backslash hides the character after it, and stays in the value.
  bool TakeUpToClosingQuote(std::string_view& value) {
    size_t end = 0;
    while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size()) return false;
    value = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return true;
  }

  bool AtEndOfValue() const {
    return rest_.empty() || absl::ascii_isspace(rest_[0]) || rest_[0] == ',' || rest_[0] == ')' ||
           absl::StartsWith(rest_, kNoBreakSpace);
  }

  // Shows the line with a caret under the cursor.
  template <typename... Words>
  Error Expected(const Words&... words) const {
    constexpr size_t kContext = 60;
    const std::string_view before = text_.substr(0, text_.size() - rest_.size());
    std::string left(before.substr(before.find_last_of('\n') + 1));
    left.erase(0, left.size() - std::min(left.size(), kContext));
    std::replace(left.begin(), left.end(), '\t', ' ');
    const std::string_view right = rest_.substr(0, std::min(rest_.find_first_of("\r\n"), kContext));
    return Invalid("cannot parse the transforms: expected ", words..., "\n  ", left, right, "\n  ",
                   std::string(left.size(), ' '), "^");
  }

 private:
  std::string_view text_, rest_;
};

std::string_view TakeValue(Cursor& cursor, std::string_view transform, std::string_view key) {
  std::string_view value;
  cursor.SkipSpace();
  if (cursor.Take("\"")) {
    if (!cursor.TakeUpToClosingQuote(value)) throw cursor.Expected("a closing \" for '", key, "' of ", transform);
  } else {
    value = cursor.TakeMany(kInValue);
    // Shells leave these behind.
    const auto skip_stray_quotes = [](Cursor& at) { return at.Take("\""), at.Take("'"), at.AtEndOfValue(); };
    if (Cursor ahead = cursor; value.empty() || !skip_stray_quotes(ahead)) {
      throw cursor.Expected("a value for '", key, "' of ", transform,
                            "; one with characters other than letters, digits and -./_ needs double quotes");
    }
  }
  cursor.Take("\"");
  cursor.Take("'");
  return value;
}

}  // namespace

TransformParameters ParseTransformParameters(std::string_view transforms) {
  enum { kTransformName, kParameterName, kParameterValue } state = kTransformName;
  TransformParameters calls;
  Cursor cursor(transforms);
  std::string_view name, key;
  while (state != kTransformName || !cursor.AtEnd()) {
    switch (state) {
      case kTransformName:
        name = cursor.TakeMany(kInName);
        if (name.empty())
          throw cursor.Expected("the name of a transform; only white space goes between them, and none before a '('");
        calls.emplace_back(name, TransformFuncParameters());
        if (cursor.Take("(")) state = kParameterName;
        break;
      case kParameterName:
        cursor.SkipSpace();
        cursor.Take(",");
        if (cursor.AtEnd()) throw cursor.Expected("a ')' to close the parameters of ", name);
        state = cursor.Take(")") ? kTransformName : kParameterValue;
        if (state == kTransformName) break;
        key = cursor.TakeMany(kInName);
        if (key.empty()) throw cursor.Expected("a parameter of ", name, ", or ')'");
        cursor.SkipSpace();
        if (!cursor.Take("="))
          throw cursor.Expected("'=' after '", key, "' in ", name, "; a value that holds a comma needs double quotes");
        break;
      case kParameterValue:
        calls.back().second.emplace_back(key, TakeValue(cursor, name, key));
        state = kParameterName;
        break;
    }
  }
  return calls;
}

}  // namespace graph_transforms
