// How a transform is declared and found. Its one declaration gives validation, --help and the reference page:
//
//   void Scale(TransformFuncContext& context, Rewriter& rw) { ... context.Float("factor") ... }
//
//   REGISTER_GRAPH_TRANSFORM("scale", Scale)
//       .Help("Multiplies the weights.")
//       .Takes(Parameter::Float("factor", "What to multiply by.").Default("1"));
#pragma once

#include <filesystem>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/pipeline/report.h"
#include "cc/pipeline/scanner.h"
#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

struct Parameter {
  enum Type { kString, kInt, kFloat, kBool, kFile, kCheckpoint };

  static Parameter String(std::string_view name, std::string_view help) { return {name, kString, help}; }
  static Parameter Int(std::string_view name, std::string_view help) { return {name, kInt, help}; }
  static Parameter Float(std::string_view name, std::string_view help) { return {name, kFloat, help}; }
  static Parameter Bool(std::string_view name, std::string_view help) { return {name, kBool, help}; }
  // Whatever a transform reads from disk is named by one of these, so that a batch can tell when it has changed.
  static Parameter File(std::string_view name, std::string_view help) { return {name, kFile, help}; }
  static Parameter Checkpoint(std::string_view name, std::string_view help) { return {name, kCheckpoint, help}; }

  bool IsPath() const { return type == kFile || type == kCheckpoint; }

  Parameter& Default(std::string_view value) { return default_value = value, *this; }
  Parameter& Required() { return required = true, *this; }
  Parameter& Repeated() { return repeated = true, *this; }
  Parameter& OneOf(std::vector<std::string_view> values) { return choices = std::move(values), *this; }
  Parameter& AtLeast(double value) { return least = value, *this; }
  Parameter& AtMost(double value) { return most = value, *this; }
  // Its value is the name of a node that the transform makes, so it may be listed as an input or output.
  Parameter& NamesNewNode() { return names_new_node = true, *this; }

  std::string_view name;
  Type type;
  std::string_view help;
  std::optional<std::string_view> default_value = {};
  bool required = false;
  bool repeated = false;
  bool names_new_node = false;
  std::vector<std::string_view> choices = {};
  double least = std::numeric_limits<double>::lowest();
  double most = std::numeric_limits<double>::max();
};

class Accuracy;
class TransformFuncContext;
using TransformFunc = std::function<void(TransformFuncContext& context, Rewriter& rw)>;

// What a run needs to know of a transform. The setters of Transform explain each.
struct Traits {
  bool lossy = false, for_inference = false, folds = false, applies_rules = false, drops_updates = false,
       fits_ranges = false;
};

struct Transform {
  Transform& Help(std::string_view text) { return help = text, *this; }
  // What follows the parameters in its help.
  Transform& MoreHelp(std::string (*write)()) { return more_help = write, *this; }
  Transform& Takes(const Parameter& parameter) { return parameters.push_back(parameter), *this; }
  // Nodes that it makes have one of these in their names, and may be listed as inputs or outputs.
  Transform& MakesNamesWith(std::vector<std::string_view> parts) { return name_parts = std::move(parts), *this; }
  // It renames a node. `from` and `to` are the parameters that hold the old name and the new.
  Transform& Renames(std::string_view from, std::string_view to) { return renames = {from, to}, *this; }
  // It trades accuracy for size or speed, so verification allows more.
  Transform& Lossy() { return traits.lossy = true, *this; }
  // Its user wants a graph for inference, so the run ends with a warning if training behaviour is still live.
  Transform& ForInference() { return traits.for_inference = true, *this; }
  // It folds constants, so it runs again if it has let a variable be frozen.
  Transform& Folds() { return traits.folds = true, *this; }
  // It applies the table of rules: it is verified by default, and a mismatch is traced to one rule.
  Transform& AppliesRules() { return traits.applies_rules = true, *this; }
  // It removes updates of state on purpose, so only a model's first call stays the same.
  Transform& DropsUpdates() { return traits.drops_updates = true, *this; }
  // It fixes ranges that come from the user's data, which made-up inputs may lie outside.
  Transform& FitsRangesToData() { return traits.fits_ranges = true, *this; }

  // Refuses a key that the transform does not have.
  void CheckKeys(const TransformFuncParameters& given) const;
  // Refuses a value that is missing, repeated, or not of its type.
  void CheckValues(const TransformFuncParameters& given) const;
  // In Markdown that also reads well in a terminal.
  std::string Describe() const;

  std::string_view name;
  TransformFunc run;
  std::string_view help = {};
  std::string (*more_help)() = nullptr;
  std::vector<Parameter> parameters = {};
  std::vector<std::string_view> name_parts = {};
  std::optional<std::pair<std::string_view, std::string_view>> renames = {};
  Traits traits = {};
};

// The parameters of one use of a transform, already checked, and the report that it may add to.
class TransformFuncContext {
 public:
  TransformFuncContext(const Transform& transform, const TransformFuncParameters& given, Report& report,
                       Accuracy* accuracy = nullptr)
      : transform_(transform), given_(given), report_(report), accuracy_(accuracy) {}

  bool Has(std::string_view key) const { return !Strings(key).empty(); }
  std::vector<std::string> Strings(std::string_view key) const;
  // These give the default, or else an empty value, for a parameter that was left out.
  std::string String(std::string_view key) const;
  int64_t Int(std::string_view key) const;
  double Float(std::string_view key) const;
  bool Bool(std::string_view key) const;
  // The path in a File parameter, or the prefix of the checkpoint that a Checkpoint parameter stands for.
  std::filesystem::path File(std::string_view key) const;

  const Transform& transform() const { return transform_; }
  Report& report() const { return report_; }
  // For running the model; see accuracy.h.
  Accuracy& accuracy() const { return *accuracy_; }

 private:
  const Transform& transform_;
  const TransformFuncParameters& given_;
  Report& report_;
  Accuracy* accuracy_;
};

inline constexpr std::string_view kIgnoreErrors = "ignore_errors";

// The built-in ones, and those of the active plugins.
std::map<std::string_view, const Transform*> AllTransforms();
// Fails if there is no such transform, and suggests similar names.
const Transform& FindTransform(std::string_view name);
// A later registration under the same name replaces the earlier one.
Transform& RegisterTransform(std::string_view name, TransformFunc run);

#define REGISTER_GRAPH_TRANSFORM(name, function)                                       \
  [[maybe_unused]] static const ::graph_transforms::Transform& registered_##function = \
      ::graph_transforms::RegisterTransform(name, function)

}  // namespace graph_transforms
