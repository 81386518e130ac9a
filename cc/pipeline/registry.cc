#include "cc/pipeline/registry.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "cc/io/checkpoint.h"
#include "cc/pipeline/plugins.h"

namespace graph_transforms {
namespace {

std::map<std::string_view, Transform>& Registry() {
  static auto* registry = new std::map<std::string_view, Transform>;
  return *registry;
}

std::vector<std::string> ValuesOf(const TransformFuncParameters& given, std::string_view key) {
  std::vector<std::string> values;
  for (const auto& [given_key, value] : given) {
    if (given_key == key) values.push_back(value);
  }
  return values;
}

// The values that a parameter takes, in words.
std::string Accepted(const Parameter& parameter) {
  if (!parameter.choices.empty()) return absl::StrJoin(parameter.choices, " or ");
  if (parameter.type == Parameter::kString) return "text";
  if (parameter.IsPath()) return parameter.type == Parameter::kFile ? "a file" : "a checkpoint";
  if (parameter.type == Parameter::kBool) return "true or false";
  std::string words = parameter.type == Parameter::kInt ? "an integer" : "a number";
  if (parameter.least > std::numeric_limits<double>::lowest()) absl::StrAppend(&words, " from ", parameter.least);
  if (parameter.most < std::numeric_limits<double>::max()) absl::StrAppend(&words, " up to ", parameter.most);
  return words;
}

bool Accepts(const Parameter& parameter, std::string_view value) {
  const auto& choices = parameter.choices;
  if (!choices.empty()) return std::count(choices.begin(), choices.end(), value) > 0;
  if (parameter.type == Parameter::kString) return true;
  if (parameter.IsPath()) return !value.empty();
  if (parameter.type == Parameter::kBool) return value == "true" || value == "false" || value == "1" || value == "0";
  int64_t integer;
  double number;
  if (parameter.type == Parameter::kInt && !absl::SimpleAtoi(value, &integer)) return false;
  return absl::SimpleAtod(value, &number) && number >= parameter.least && number <= parameter.most;
}

}  // namespace

void Transform::CheckKeys(const TransformFuncParameters& given) const {
  std::vector<std::string_view> keys;
  for (const Parameter& parameter : parameters) keys.push_back(parameter.name);
  keys.push_back(kIgnoreErrors);
  for (const auto& [key, value] : given) {
    if (std::count(keys.begin(), keys.end(), key) > 0) continue;
    throw Invalid(name, " has no parameter '", key, "'.", DidYouMean(key, keys), " It takes ",
                  absl::StrJoin(keys, ", "));
  }
}

void Transform::CheckValues(const TransformFuncParameters& given) const {
  for (const Parameter& parameter : parameters) {
    const std::vector<std::string> values = ValuesOf(given, parameter.name);
    if (values.empty() && parameter.required) throw Invalid("the parameter '", parameter.name, "' is required");
    if (values.size() > 1 && !parameter.repeated)
      throw Invalid("the parameter '", parameter.name, "' may be given only once");
    for (const std::string& value : values) {
      if (!Accepts(parameter, value))
        throw Invalid("'", parameter.name, "' must be ", Accepted(parameter), ", not '", value, "'");
    }
  }
}

std::string Transform::Describe() const {
  std::string text = absl::StrCat("## ", name, "\n\n", help, "\n", parameters.empty() ? "" : "\n");
  for (const Parameter& parameter : parameters) {
    absl::StrAppend(&text, "- `", parameter.name, "` (", Accepted(parameter), parameter.required ? "; required" : "",
                    parameter.repeated ? "; may repeat" : "",
                    parameter.default_value ? absl::StrCat("; default `", *parameter.default_value, "`") : "",
                    parameter.help.empty() ? ")" : "): ", parameter.help, "\n");
  }
  return more_help ? absl::StrCat(text, "\n", more_help()) : text;
}

std::vector<std::string> TransformFuncContext::Strings(std::string_view key) const { return ValuesOf(given_, key); }

std::string TransformFuncContext::String(std::string_view key) const {
  if (Has(key)) return Strings(key).front();
  for (const Parameter& parameter : transform_.parameters) {
    if (parameter.name == key) return std::string(parameter.default_value.value_or(""));
  }
  throw Failure("it asks for the parameter '", key, "', which it does not declare");
}

int64_t TransformFuncContext::Int(std::string_view key) const {
  int64_t value;
  return absl::SimpleAtoi(String(key), &value) ? value : 0;
}

double TransformFuncContext::Float(std::string_view key) const {
  double value;
  return absl::SimpleAtod(String(key), &value) ? value : 0;
}

bool TransformFuncContext::Bool(std::string_view key) const { return String(key) == "true" || String(key) == "1"; }

Path TransformFuncContext::File(std::string_view key) const {
  for (const Parameter& parameter : transform_.parameters) {
    if (parameter.name != key || !parameter.IsPath()) continue;
    const Path path = String(key);
    return parameter.type == Parameter::kCheckpoint && Has(key) ? FindCheckpoint(path).value_or(path) : path;
  }
  throw Failure("it asks for the file '", key, "', which it does not declare as one");
}

std::map<std::string_view, const Transform*> AllTransforms() {
  std::map<std::string_view, const Transform*> all;
  for (const auto& [name, transform] : Registry()) all[name] = &transform;
  for (const auto& [name, transform] : ActivePlugins().transforms) all[name] = &transform;
  return all;
}

const Transform& FindTransform(std::string_view name) {
  for (const auto* transforms : {&ActivePlugins().transforms, &std::as_const(Registry())}) {
    if (const auto found = transforms->find(name); found != transforms->end()) return found->second;
  }
  std::vector<std::string_view> names;
  for (const auto& [known, transform] : AllTransforms()) names.push_back(known);
  throw Invalid("there is no transform '", name, "'.", DidYouMean(name, names), " transform_graph --help lists them");
}

Transform& RegisterTransform(std::string_view name, TransformFunc run) {
  return Registry().insert_or_assign(name, Transform{name, run}).first->second;
}

}  // namespace graph_transforms
