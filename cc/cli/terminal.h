// Safe printing to the terminal. Names in a model may hold any bytes, so the programs escape all that they print:
// otherwise a name could send control codes, or pass for a line of ours.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace graph_transforms {

// Writes control characters, line breaks included, and bytes that are not UTF-8 as escapes such as \x1b.
std::string Printable(std::string_view text);

// The words, made printable, and a line break.
template <typename... Words>
std::string Line(const Words&... words) {
  return Printable(absl::StrCat(words...)) + "\n";
}

// As Printable, but for an error message, which may go on in indented lines.
std::string PrintableError(std::string_view message);

// Draws a bar on stderr, and wipes it at the end. Null unless stderr is a terminal.
std::function<void(std::string_view task, double share_done)> ProgressBar();

}  // namespace graph_transforms
