#include "cc/pipeline/option.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cc/graph/names.h"
#include "cc/tensor/error.h"

namespace graph_transforms {
namespace {

void Parse(const Option& option, std::string_view text, bool& value) {
  if (!absl::SimpleAtob(text, &value)) throw Invalid("--", option.name, " must be true or false, not '", text, "'");
}

void Parse(const Option& option, std::string_view text, double& value) {
  if (!absl::SimpleAtod(text, &value) || !(value >= 0))
    throw Invalid("--", option.name, " must be a number, 0 or more, not '", text, "'");
}

void Parse(const Option& option, std::string_view text, std::string& value) {
  const std::vector<std::string_view> choices = absl::StrSplit(option.placeholder, '|');
  if (option.kind == Option::kChoice && std::count(choices.begin(), choices.end(), text) == 0)
    throw Invalid("--", option.name, " must be ", absl::StrJoin(choices, " or "), ", not '", text, "'");
  value = text;
}

void Parse(const Option& option, std::string_view text, std::vector<std::string>& values) {
  const auto added = option.kind == Option::kCommaList ? SplitNames(text) : std::vector{std::string(text)};
  values.insert(values.end(), added.begin(), added.end());
}

template <typename Value>
void Parse(const Option& option, std::string_view text, std::optional<Value>& value) {
  Parse(option, text, value.emplace());
}

}  // namespace

bool Option::IsSwitch() const {
  return std::holds_alternative<bool*>(variable) || std::holds_alternative<std::optional<bool>*>(variable);
}

void Option::Set(std::string_view text) const {
  std::visit([&](auto* value) { Parse(*this, text, *value); }, variable);
}

std::vector<std::string> Option::Strings() const {
  if (const auto* list = std::get_if<std::vector<std::string>*>(&variable)) return **list;
  const auto* text = std::get_if<std::string*>(&variable);
  return text && !(*text)->empty() ? std::vector{**text} : std::vector<std::string>();
}

const Option& FindOption(const std::vector<Option>& options, std::string_view name) {
  std::vector<std::string_view> names;
  for (const Option& option : options) {
    if (option.name == name) return option;
    names.push_back(option.name);
  }
  throw Invalid("there is no flag --", name, ".", DidYouMean(name, names), " --help lists them");
}

}  // namespace graph_transforms
