#include "cc/pipeline/plugins.h"

#include <algorithm>

#include "cc/passes/function_bodies.h"
#include "cc/passes/prune.h"
#include "cc/rewrite/worklist.h"

namespace graph_transforms {
namespace {

thread_local const Plugins* active = nullptr;

bool AnyFunctionHas(const Graph& graph, const OpNames& ops) {
  for (const Function* function : graph.library().NeededBy(graph)) {
    for (const Node& node : *function->body().graph) {
      if (std::count(ops.begin(), ops.end(), node.op()) > 0) return true;
    }
  }
  return false;
}

// Getting inside a function rewrites it, so that is done only in a graph where the rule may have work there.
void ApplyEverywhere(Rewriter& rw, const Rule& rule) {
  ApplyRules(rw, {rule});
  Graph& graph = rw.graph();
  if (!AnyFunctionHas(graph, rule.roots)) return;
  FunctionSimplifier functions(graph, Rule::kPortable, [&](Rewriter& body) {
    ApplyRules(body, {rule, SpecializingRule(&functions)});
    RemoveUnneededNodes(body.graph());
  });
  ApplyRules(rw, {SpecializingRule(&functions)});
  functions.SimplifyOthers(rw);
  graph.library().KeepOnlyNeededBy(graph);
}

}  // namespace

void Plugins::AddRule(const Rule& rule, bool standalone) {
  const auto run = [rule](TransformFuncContext&, Rewriter& rw) { ApplyEverywhere(rw, rule); };
  transforms.insert_or_assign(rule.name, Transform{rule.name, run, rule.help});
  if (!standalone) rules.push_back(rule);
}

PluginScope::PluginScope(const std::vector<std::string>& files) : outer_(active) {
  if (!load_plugins && !files.empty()) {
    throw Invalid("--plugin needs Python, which this program lacks; use the transform_graph that pip installs");
  }
  std::vector<Path> paths;
  for (const std::string& file : files) paths.push_back(ExpandPath(file));
  if (load_plugins) load_plugins(paths, plugins_);
  active = &plugins_;
}

PluginScope::~PluginScope() { active = outer_; }

const Plugins& ActivePlugins() {
  static const Plugins* none = new Plugins;
  return active ? *active : *none;
}

}  // namespace graph_transforms
