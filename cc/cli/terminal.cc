#include "cc/cli/terminal.h"

#include <unistd.h>

#include <iostream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace graph_transforms {
namespace {

// The length of the UTF-8 character that `text` starts with, or 0 if it is malformed or not for showing.
size_t PrintableLength(std::string_view text) {
  const unsigned char first = text[0];
  if (first < 0x80) return first >= ' ' && first != 0x7f;
  const size_t length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
  if (first < 0xc0 || first > 0xf4 || text.size() < length) return 0;
  char32_t code = first & (0x7f >> length);
  for (const unsigned char next : text.substr(1, length - 1)) {
    if (next >> 6 != 2) return 0;
    code = code << 6 | (next & 0x3f);
  }
  // Anything lower is a control character, or has a shorter encoding.
  const char32_t lowest = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool is_character = code >= lowest && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  const bool breaks_or_reverses_the_line = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return is_character && !breaks_or_reverses_the_line ? length : 0;
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    absl::StrAppend(&shown, length ? text.substr(0, length) : absl::CHexEscape(text.substr(0, 1)));
    text.remove_prefix(length ? length : 1);
  }
  return shown;
}

std::string PrintableError(std::string_view message) {
  constexpr std::string_view kIndentedLine = "\n  ";
  return absl::StrJoin(absl::StrSplit(message, kIndentedLine), kIndentedLine,
                       [](std::string* out, std::string_view line) { out->append(Printable(line)); });
}

std::function<void(std::string_view, double)> ProgressBar() {
  if (!isatty(STDERR_FILENO)) return nullptr;
  return [shown = -1](std::string_view task, double share_done) mutable {
    constexpr int kWidth = 40;
    const int percent = 100 * share_done;
    if (std::exchange(shown, percent) == percent) return;
    std::string bar(percent * kWidth / 100, '#');
    bar.resize(kWidth, ' ');
    // The cursor goes back to the start, so that an error takes the bar's place.
    std::cerr << absl::StrCat("\33[K", percent < 100 ? absl::StrCat(task, " [", bar, "] ", percent, "%\r") : "");
  };
}

}  // namespace graph_transforms
