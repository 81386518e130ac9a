// Parses a program's command line, and prints its help and errors.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cc/pipeline/options.h"

namespace graph_transforms {

struct Program {
  std::string_view name;
  std::string_view usage;
  std::string_view about;
  std::vector<Option> flags;
  size_t operand_count = 0;
  // What follows the flags in --help, or answers --help=TOPIC.
  std::function<std::string(std::string_view topic)> more_help = nullptr;
};

// Sets the flags, which are written --name=value or --name value, and calls `run` with the other arguments.
// Returns its exit code; or 0 after --help; or 255 after printing what went wrong.
int RunProgram(const Program& program, const std::vector<std::string>& arguments,
               absl::FunctionRef<int(const std::vector<std::string>& operands)> run);

}  // namespace graph_transforms
