#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"

namespace graph_transforms {

struct Flag {
  std::string_view name;
  std::variant<bool*, std::string*, std::optional<double>*, std::vector<std::string>*> value;  // A list may repeat.
  std::string_view placeholder;
  std::string_view help;
};

struct Program {
  std::string_view name;
  std::string_view usage;
  std::string_view about;
  std::vector<Flag> flags;
  size_t operand_count = 0;
  // What follows the flags in --help, or answers --help=TOPIC.
  std::string (*more_help)(std::string_view topic) = nullptr;
};

// Sets the flags, which are written --name=value or --name value, and calls `run` with the other arguments.
// Returns its exit code; or 0 after --help; or 255 after printing what went wrong.
int RunProgram(const Program& program, const std::vector<std::string>& arguments,
               absl::FunctionRef<int(const std::vector<std::string>& operands)> run);

// The help for the flags that choose within a SavedModel.
inline constexpr std::string_view kSignatureHelp =
    "a SavedModel's signature (default: serving_default, or the only one)";
inline constexpr std::string_view kTagsHelp = "the tags of a SavedModel's graph (default: serve, or the only graph)";

}  // namespace graph_transforms
