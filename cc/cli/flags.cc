#include "cc/cli/flags.h"

#include <algorithm>
#include <csignal>
#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cc/cli/terminal.h"
#include "cc/io/files.h"
#include "cc/runtime/kernels.h"
#include "cc/tensor/error.h"

namespace graph_transforms {
namespace {

constexpr int kFailure = 255;
constexpr size_t kFlagWidth = 28;

std::string Help(const Program& program) {
  std::string text = absl::StrCat("Usage: ", program.name, " ", program.usage, "\n\n", program.about, "\n\n");
  for (const Option& flag : program.flags) {
    const std::string spelling = absl::StrCat("--", flag.name, flag.placeholder.empty() ? "" : "=", flag.placeholder);
    absl::StrAppendFormat(&text, "  %-*s%s %s\n", kFlagWidth, spelling,
                          spelling.size() > kFlagWidth ? "\n" + std::string(kFlagWidth + 2, ' ') : "", flag.help);
  }
  return program.more_help ? absl::StrCat(text, "\n", program.more_help("")) : text;
}

// Returns the operands, or nothing once help has been printed.
std::optional<std::vector<std::string>> Parse(const Program& program, const std::vector<std::string>& arguments) {
  std::vector<std::string> operands;
  std::optional<std::string_view> topic;
  for (auto next = arguments.begin(); next != arguments.end();) {
    std::string_view argument = *next++;
    if (argument == "-h") argument = "--help";
    if (argument == "--") {
      operands.insert(operands.end(), std::exchange(next, arguments.end()), arguments.end());
    } else if (!absl::ConsumePrefix(&argument, "--")) {
      operands.emplace_back(argument);
    } else {
      const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(argument, absl::MaxSplits('=', 1));
      const auto [name, value] = parts;
      if (name == "help") {
        topic = value;
        continue;
      }
      const Option& flag = FindOption(program.flags, name);
      const bool attached = name.size() < argument.size(), bare = flag.IsSwitch();
      if (!attached && !bare && next == arguments.end()) throw Invalid("--", name, " needs a value");
      flag.Set(attached ? value : bare ? "true" : std::string_view(*next++));
    }
  }
  // Help comes last, as it depends on --plugin.
  if (topic) {
    std::cout << (topic->empty() || !program.more_help ? Help(program) : program.more_help(*topic));
    return std::nullopt;
  }
  if (operands.size() > program.operand_count)
    throw Invalid("unexpected argument '", operands.back(), "'. Usage: ", program.name, " ", program.usage);
  if (operands.size() < program.operand_count)
    throw Invalid("too few arguments. Usage: ", program.name, " ", program.usage);
  return operands;
}

}  // namespace

int RunProgram(const Program& program, const std::vector<std::string>& arguments,
               absl::FunctionRef<int(const std::vector<std::string>&)> run) {
  std::signal(SIGXFSZ, SIG_IGN);  // Makes a limit on file size an error like a full disk.
  const QuietTensorFlow quiet;
  if (arguments.empty()) {
    std::cerr << Help(program);
    return kFailure;
  }
  try {
    const std::optional<std::vector<std::string>> operands = Parse(program, arguments);
    int code = 0;
    if (operands) WatchingInputs([&] { code = run(*operands); });
    if (!std::cout.flush()) throw Failure("cannot write to standard output");
    return code;
  } catch (const std::bad_alloc&) {
    std::cerr << program.name << ": error: out of memory\n";
  } catch (const std::exception& error) {
    std::cout.flush();
    std::cerr << program.name << ": error: " << PrintableError(error.what()) << "\n";
  }
  return kFailure;
}

}  // namespace graph_transforms
