// Transforms and rules that the host program adds for one run, as Python does with its decorated functions.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cc/io/files.h"
#include "cc/pipeline/registry.h"
#include "cc/rewrite/rule.h"

namespace graph_transforms {

class Plugins {
 public:
  // Keeps a copy of the text alive, for the string_views in a Transform or Rule.
  std::string_view Keep(std::string text) { return texts_.emplace_back(std::move(text)); }
  // The rule becomes a transform under its name. Unless it is `standalone`, optimize_for_inference applies it too.
  void AddRule(const Rule& rule, bool standalone);

  // Each takes the place of a built-in one with its name.
  std::map<std::string_view, Transform> transforms;
  std::vector<Rule> rules;
  // Where their code is.
  std::vector<Path> files;

 private:
  std::deque<std::string> texts_;
};

// The host sets this. It adds what the files of --plugin define, and what the host has without them.
inline void (*load_plugins)(const std::vector<Path>& files, Plugins& plugins) = nullptr;

// While it exists, the pipelines of this thread have these plugins and no others. So no run depends on an earlier one.
class PluginScope {
 public:
  explicit PluginScope(const std::vector<std::string>& files = {});
  PluginScope(const PluginScope&) = delete;
  ~PluginScope();

 private:
  Plugins plugins_;
  const Plugins* outer_;
};

const Plugins& ActivePlugins();

}  // namespace graph_transforms
