#include "cc/pipeline/driver.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "cc/freeze/training_graphs.h"
#include "cc/freeze/variables.h"
#include "cc/io/files.h"
#include "cc/passes/training.h"
#include "cc/pipeline/accuracy.h"
#include "cc/runtime/clock.h"

namespace graph_transforms {
namespace {

void CheckListedName(const Graph& graph, std::string_view name, std::string_view role) {
  const TensorName tensor = TensorName::Parse(name);
  const Node& node = graph.Get(tensor.port == kControlPort ? name : tensor.node, role);
  if (tensor.port > 0 && tensor.port >= OutputCount(node).value_or(tensor.port + 1LL)) {
    throw Invalid("the ", role, " '", name, "' does not exist: node '", node.name(), "' has ", *OutputCount(node),
                  " outputs");
  }
}

// The tests set this variable.
bool ChecksItself() {
  static const bool wanted = getenv("GRAPH_TRANSFORMS_SELF_CHECK");
  return wanted;
}

// A transform may meet the same obstacle in several rounds, or clear it later.
void RecordDeclined(const Transform& transform, Rewriter& rw, Report& report) {
  absl::flat_hash_set<std::pair<std::string_view, std::string_view>> seen;
  for (const auto& [node, reason] : rw.declined()) {
    if (!rw.graph().Find(node) || !seen.emplace(node, reason).second) continue;
    report.declined.push_back({std::string(transform.name), std::string(node), reason});
  }
}

void ResolvePaths(const Transform& transform, const Path& folder, TransformFuncParameters& given) {
  for (const Parameter& parameter : transform.parameters) {
    for (auto& [key, value] : given) {
      if (key == parameter.name && parameter.IsPath() && !value.empty()) value = folder / ExpandPath(value);
    }
  }
}

}  // namespace

bool ShouldIgnoreErrors(const TransformFuncParameters& parameters) {
  std::optional<bool> ignore;
  for (const auto& [key, value] : parameters) {
    if (key != kIgnoreErrors) continue;
    if (ignore) throw Invalid("the parameter '", key, "' may be given only once");
    ignore = absl::EqualsIgnoreCase(value, "true");
    if (!*ignore && !absl::EqualsIgnoreCase(value, "false"))
      throw Invalid("'", key, "' must be true or false, not '", value, "'");
  }
  return ignore.value_or(false);
}

Pipeline::Pipeline(std::string_view transforms, const Path& folder) {
  for (auto& [name, parameters] : ParseTransformParameters(transforms)) {
    const Transform& transform = FindTransform(name);
    transform.CheckKeys(parameters);
    ResolvePaths(transform, folder, parameters);
    try {
      const bool ignore_errors = ShouldIgnoreErrors(parameters);
      if (!ignore_errors) transform.CheckValues(parameters);
      steps_.push_back({&transform, std::move(parameters), ignore_errors});
    } catch (const Error& error) {
      throw error.Within(name);
    }
  }
}

std::vector<std::string> Pipeline::ValuesOf(Parameter::Type type) const {
  std::vector<std::string> values;
  for (const Step& step : steps_) {
    for (const Parameter& parameter : step.transform->parameters) {
      for (const auto& [key, value] : step.parameters) {
        if (key == parameter.name && parameter.type == type) values.push_back(value);
      }
    }
  }
  return values;
}

bool Pipeline::IsForInference() const {
  return std::any_of(steps_.begin(), steps_.end(),
                     [](const Step& step) { return step.transform->traits.for_inference; });
}

bool Pipeline::MayMake(std::string_view node) const {
  Report unused;
  return std::any_of(steps_.begin(), steps_.end(), [&](const Step& step) {
    const Transform& transform = *step.transform;
    const TransformFuncContext context(transform, step.parameters, unused);
    const auto names_it = [&](const Parameter& p) { return p.names_new_node && context.String(p.name) == node; };
    const auto is_in_it = [&](std::string_view part) { return absl::StrContains(node, part); };
    return std::any_of(transform.parameters.begin(), transform.parameters.end(), names_it) ||
           std::any_of(transform.name_parts.begin(), transform.name_parts.end(), is_in_it);
  });
}

std::vector<std::string> Pipeline::NamesBeforeRenaming(std::vector<std::string> names) const {
  Report unused;
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    const auto& keys = step->transform->renames;
    if (!keys || step->ignore_errors) continue;
    const TransformFuncContext context(*step->transform, step->parameters, unused);
    const std::string from = context.String(keys->first), to = context.String(keys->second);
    for (std::string& name : names) {
      if (TensorName::Parse(name).node == to) name.replace(name.find(to), to.size(), from);
    }
  }
  return names;
}

void Pipeline::CheckListedNames(const Graph& graph) const {
  const auto check = [&](const std::vector<std::string>& names, std::string_view role) {
    for (const std::string& name : names) {
      const std::string_view node = TensorName::Parse(name).node;
      if (graph.Find(node) || !MayMake(node)) CheckListedName(graph, name, role);
    }
  };
  check(graph.interface().Names(Interface::kInputs), "input");
  check(graph.interface().Names(Interface::kOutputs), "output");
}

void Pipeline::RunStep(size_t index, Graph& graph, Report& report, Accuracy& accuracy) const {
  const Step& step = steps_[index];
  const Transform& transform = *step.transform;
  const absl::Time start = absl::Now();
  const int64_t edits = graph.edits();
  std::optional<Graph> backup;
  if (step.ignore_errors) backup.emplace(graph);
  std::optional<std::string> ignored;
  std::map<std::string, int64_t> rules;
  try {
    transform.CheckValues(step.parameters);
    accuracy.BeginStep(index, graph);
    TransformFuncContext context(transform, step.parameters, report, &accuracy);
    Rewriter rw(graph);
    transform.run(context, rw);
    // The step may have removed the last update of a variable. A step that folds can then fold its value too.
    while (FreezeSteadyVariables(rw, report) && transform.traits.folds) transform.run(context, rw);
    graph.RepairColocation();
    graph.interface().FindPending();
    if (ChecksItself()) graph.CheckConsistency();
    RecordDeclined(transform, rw, report);
    rules = std::move(rw.rule_counts());
  } catch (const Error& error) {
    if (!backup) std::throw_with_nested(error.Within(transform.name));  // Python finds its own exception inside.
    graph = *backup;
    ignored = error.what();
    report.warnings.push_back(absl::StrCat(transform.name, " failed and was skipped: ", error.what()));
  }
  report.steps.push_back({std::string(transform.name), SecondsSince(start), ignored ? 0 : graph.edits() - edits,
                          ignored, std::move(rules)});
}

void Pipeline::Run(Graph& graph, Report& report) const {
  Model bare;
  const Request nothing;
  Accuracy accuracy(*this, bare, nothing, /*verified=*/false);
  Run(graph, report, accuracy, nullptr);
}

void Pipeline::Run(Graph& graph, Report& report, Accuracy& accuracy,
                   const std::function<void(std::string_view)>& announce) const {
  for (size_t step = 0; step < size(); ++step) {
    if (announce) announce(transform(step).name);
    RunStep(step, graph, report, accuracy);
  }
  for (const std::string& name : graph.interface().Names(Interface::kInputs)) graph.GetTensor(name, "input");
  for (const std::string& name : graph.interface().Names(Interface::kOutputs)) graph.GetTensor(name, "output");
  if (IsForInference()) {
    for (std::string& warning : WarningsAboutTrainingMode(graph)) report.warnings.push_back(std::move(warning));
    WarnOfInputPipelines(graph, report);
  }
}

}  // namespace graph_transforms
