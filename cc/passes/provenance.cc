#include "cc/passes/provenance.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "cc/graph/wire.h"
#include "cc/graph/writer.h"
#include "tensorflow/core/framework/graph.pb.h"

namespace graph_transforms {
namespace {

// Edits each node for which `applies` holds, in the graph and its functions.
void EditEverywhere(Graph& graph, absl::FunctionRef<bool(const Node&)> applies, absl::FunctionRef<void(Node&)> edit) {
  const auto edit_in = [&](Graph& nodes) {
    for (Node& node : nodes) {
      if (applies(node)) edit(node);
    }
  };
  edit_in(graph);
  for (const auto& function : std::vector(graph.library().functions())) {
    const std::vector<Node*> nodes = function->body().graph->Nodes();
    if (!function->body().problem.empty()) continue;
    if (std::none_of(nodes.begin(), nodes.end(), [&](const Node* node) { return applies(*node); })) continue;
    const FunctionBody body = function->CopyBody();
    edit_in(*body.graph);
    graph.library().Add(WriteFunction(*function, body, function->name()));
  }
}

// An MLIR module from JAX names the Python file behind each op. Its strings end in a null byte and their lengths are
// stored apart, so a path is overwritten where it stands.
std::string WithPathsBlanked(std::string module) {
  constexpr std::string_view kEnd(".py\0", 4);
  for (size_t end = module.find(kEnd); end != module.npos; end = module.find(kEnd, end + 1)) {
    size_t start = end;
    while (start > 0 && !absl::ascii_iscntrl(module[start - 1])) --start;
    if (start > 0 && module[start - 1] == '\0') module.replace(start, end - start, end - start, '_');
  }
  return module;
}

}  // namespace

std::string OpaqueName(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, which unlike Abseil's hash is the same in every run.
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return absl::StrCat("N", absl::Hex(hash));
}

void DropPathsFromTableNames(Graph& graph) {
  if (!graph.pool().MayUseAnyOp({"HashTable", "HashTableV2"}) && graph.library().functions().empty()) return;
  const auto is_named_after_a_file = [](const Node& node) {
    return node.IsAnyOf({"HashTable", "HashTableV2"}) &&
           node.attr("shared_name").s().find_first_of("/\\") != std::string::npos;
  };
  EditEverywhere(graph, is_named_after_a_file,
                 [](Node& table) { table.SetString("shared_name", OpaqueName(table.attr("shared_name").s())); });
}

void DropSourcePaths(Graph& graph) {
  graph.SetOtherFields(wire::Without(graph.other_fields(), tensorflow::GraphDef::kDebugInfoFieldNumber));
  DropPathsFromTableNames(graph);
  if (!graph.pool().MayUseOp("XlaCallModule")) return;
  EditEverywhere(
      graph, [](const Node& node) { return node.Is("XlaCallModule"); },
      [](Node& call) { call.SetString("module", WithPathsBlanked(call.attr("module").s())); });
}

}  // namespace graph_transforms
