#include "cc/cli/flags.h"

#include <algorithm>
#include <csignal>
#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cc/graph/names.h"
#include "cc/runtime/kernels.h"
#include "cc/tensor/error.h"

namespace graph_transforms {
namespace {

constexpr int kFailure = 255;

std::string Help(const Program& program) {
  std::string text = absl::StrCat("Usage: ", program.name, " ", program.usage, "\n\n", program.about, "\n\n");
  for (const Flag& flag : program.flags) {
    const std::string spelling = absl::StrCat("--", flag.name, flag.placeholder.empty() ? "" : "=", flag.placeholder);
    absl::StrAppendFormat(&text, "  %-28s %s\n", spelling, flag.help);
  }
  return program.more_help ? absl::StrCat(text, "\n", program.more_help("")) : text;
}

const Flag& FindFlag(const Program& program, std::string_view name) {
  std::vector<std::string_view> names;
  for (const Flag& flag : program.flags) {
    if (flag.name == name) return flag;
    names.push_back(flag.name);
  }
  throw Invalid("there is no flag --", name, ".", DidYouMean(name, names), " --help lists them");
}

void Set(const Flag& flag, std::string_view text) {
  if (bool* const* value = std::get_if<bool*>(&flag.value)) {
    if (!absl::SimpleAtob(text, *value)) throw Invalid("--", flag.name, " must be true or false, not '", text, "'");
  } else if (std::optional<double>* const* number = std::get_if<std::optional<double>*>(&flag.value)) {
    if (!absl::SimpleAtod(text, &(*number)->emplace()))
      throw Invalid("--", flag.name, " must be a number, not '", text, "'");
  } else if (std::string* const* single = std::get_if<std::string*>(&flag.value)) {
    **single = text;
  } else {
    std::get<std::vector<std::string>*>(flag.value)->emplace_back(text);
  }
}

// Returns the operands, or nothing once help has been printed.
std::optional<std::vector<std::string>> Parse(const Program& program, const std::vector<std::string>& arguments) {
  std::vector<std::string> operands;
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
        std::cout << (value.empty() || !program.more_help ? Help(program) : program.more_help(value));
        return std::nullopt;
      }
      const Flag& flag = FindFlag(program, name);
      const bool attached = name.size() < argument.size(), bare = std::holds_alternative<bool*>(flag.value);
      if (!attached && !bare && next == arguments.end()) throw Invalid("--", name, " needs a value");
      Set(flag, attached ? value : bare ? "true" : std::string_view(*next++));
    }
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
    const int code = operands ? run(*operands) : 0;
    if (!std::cout.flush()) throw Failure("cannot write to standard output");
    return code;
  } catch (const std::bad_alloc&) {
    std::cerr << program.name << ": error: out of memory\n";
  } catch (const std::exception& error) {
    std::cout.flush();
    std::cerr << program.name << ": error: " << error.what() << "\n";
  }
  return kFailure;
}

}  // namespace graph_transforms
