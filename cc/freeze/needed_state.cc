#include "cc/freeze/needed_state.h"

#include "absl/container/flat_hash_set.h"
#include "cc/freeze/updates.h"
#include "cc/rewrite/call_site.h"

namespace graph_transforms {
namespace {

// Finds the tensors whose values matter.
class Search {
 public:
  Search(const Graph& graph, const FrozenVariables& frozen)
      : library_(graph.library()), frozen_(frozen), effects_(library_) {
    for (const Output& output : graph.interface().Tensors(Interface::kOutputs)) Need(output);
    for (Node& node : graph) Survey(node);
    for (const Function* function : library_.NeededBy(graph)) {
      for (Node& node : *function->body().graph) Survey(node);
    }
    while (!pending_.empty()) {
      const Output tensor = pending_.back();
      pending_.pop_back();
      NeedSourcesOf(tensor);
    }
  }

  UpdatedVariables Result() const {
    UpdatedVariables result;
    for (const auto& [key, updates] : updates_) (read_.count(key) ? result.read : result.unread).insert(key);
    return result;
  }

 private:
  void Need(Output tensor) {
    if (needed_.emplace(tensor.node, tensor.port).second) pending_.push_back(tensor);
  }

  void NeedInputs(const Node& node) {
    for (const Output& input : node.inputs()) Need(input);
  }

  void NeedResults(const Function& function) {
    for (Node* result : function.body().results) Need(*result);
  }

  // Nothing if values cannot be followed through the node's functions.
  std::optional<CallSite> SiteOf(Node& node) const {
    bool readable = !UpdatesFrozenVariable(node);
    library_.ForEachReferenced(node, [&](const Function& function) { readable &= function.body().problem.empty(); });
    return readable ? CallSite::Of(node) : std::nullopt;
  }

  // Whatever steers the graph or acts on the world matters, whether or not an output reads it.
  void Survey(Node& node) {
    for (const std::string& key : FrozenVariablesNeededBy(node)) updates_[key].push_back(&node);
    if (UpdatesFrozenVariable(node) && IsPlainUpdate(node)) return;
    if (const std::optional<CallSite> site = SiteOf(node)) return SurveySite(*site);
    if (IsSwitch(node) || node.Is("_SwitchN")) Need(node.input(1));
    bool acts = UpdatesFrozenVariable(node) || IsDebugOp(node) || effects_.Of(node) == Effect::kWrite;
    library_.ForEachReferenced(node, [&](const Function& function) { NeedResults(function), acts = true; });
    if (acts) NeedInputs(node);
  }

  void SurveySite(const CallSite& site) {
    Node& caller = site.node();
    if (site.kind() == CallSite::kBranches) Need(caller.input(0));
    const Function* condition = site.is_loop() ? library_.Find(site.functions()[CallSite::kCondition].name()) : nullptr;
    if (condition) NeedResults(*condition);
    library_.ForEachReferenced(caller, [&](const Function& function) {
      const std::vector<Node*>& arguments = function.body().arguments;
      for (int i = 0; i < std::min<int>(arguments.size(), site.argument_count()); ++i) {
        // A loop variable has the values of all iterations.
        passed_to_[arguments[i]].push_back(site.is_loop() ? Output(caller, i) : site.argument(i));
      }
    });
  }

  void NeedSourcesOf(Output tensor) {
    Node& node = *tensor;
    if (const auto variable = frozen_.find(&node); variable != frozen_.end()) {
      const auto updates = updates_.find(variable->second);
      if (updates == updates_.end() || !read_.insert(variable->second).second) return;
      for (const Node* update : updates->second) NeedInputs(*update);
    } else if (node.Is("_Arg")) {
      for (const Output& value : passed_to_[&node]) Need(value);
    } else if (const std::optional<CallSite> site = SiteOf(node)) {
      if (site->is_loop()) Need(node.input(tensor.port));
      library_.ForEachReferenced(node, [&](const Function& function) {
        const std::vector<Node*>& results = function.body().results;
        if (tensor.port < static_cast<int>(results.size())) Need(*results[tensor.port]);
      });
    } else if (node.Is("IdentityN")) {
      Need(node.input(tensor.port));
    } else {
      NeedInputs(node);
    }
  }

  const Library& library_;
  const FrozenVariables& frozen_;
  Effects effects_;
  std::map<std::string, std::vector<const Node*>> updates_;
  absl::flat_hash_map<const Node*, std::vector<Output>> passed_to_;
  absl::flat_hash_set<std::pair<const Node*, int>> needed_;
  std::vector<Output> pending_;
  StateKeys read_;
};

}  // namespace

UpdatedVariables ClassifyUpdatedVariables(const Graph& graph, const FrozenVariables& frozen) {
  return Search(graph, frozen).Result();
}

}  // namespace graph_transforms
