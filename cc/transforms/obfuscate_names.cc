#include "absl/container/flat_hash_set.h"
#include "cc/graph/wire.h"
#include "cc/passes/prune.h"
#include "cc/pipeline/registry.h"
#include "tensorflow/core/framework/graph.pb.h"

namespace graph_transforms {
namespace {

std::string Base62(int64_t number) {
  constexpr std::string_view kDigits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string text;
  do {
    text.insert(text.begin(), kDigits[number % kDigits.size()]);
  } while ((number /= kDigits.size()) > 0);
  return text;
}

// The other places that spell out the old names.
void ForgetOldNames(Graph& graph) {
  graph.SetOtherFields(wire::Without(graph.other_fields(), tensorflow::GraphDef::kDebugInfoFieldNumber));
  absl::flat_hash_map<std::string_view, int> frames;
  for (Node& node : graph) {
    if (!node.other_fields().empty()) {
      node.SetOtherFields(wire::Without(node.other_fields(), tensorflow::NodeDef::kExperimentalDebugInfoFieldNumber));
    }
    if (!IsEnter(node)) continue;
    // A functional While names its frame after itself, so these must not look like node names.
    const int frame = frames.emplace(node.attr("frame_name").s(), frames.size()).first->second;
    node.SetString("frame_name", absl::StrCat("_", frame));
  }
}

void ObfuscateNames(TransformFuncContext&, Rewriter& rw) {
  Graph& graph = rw.graph();
  if (!graph.interface().empty(Interface::kOutputs)) RequireListedNodes(graph);
  absl::flat_hash_set<std::string_view> kept;
  for (const Node& node : graph) {
    if (node.listed()) kept.insert(node.name());
  }
  int64_t number = 0;
  graph.RenameAll([&](const Node& node) {
    if (node.listed()) return std::string(node.name());
    std::string name;
    do {
      name = Base62(number++);
    } while (kept.contains(name));
    return name;
  });
  ForgetOldNames(graph);
}

REGISTER_GRAPH_TRANSFORM("obfuscate_names", ObfuscateNames)
    .Help(
        "Gives every node but the inputs and outputs a short, meaningless name, and drops debug information. Function "
        "bodies keep their names, so inline them first.");

}  // namespace
}  // namespace graph_transforms
