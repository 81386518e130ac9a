#include <algorithm>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cc/cli/flags.h"
#include "cc/cli/programs.h"
#include "cc/cli/report_text.h"
#include "cc/cli/terminal.h"
#include "cc/graph/order.h"
#include "cc/graph/writer.h"
#include "cc/inspect/summary.h"
#include "cc/runtime/wording.h"

namespace graph_transforms {
namespace {

template <typename Items, typename Spell>
std::string Joined(const Items& items, std::string_view separator, Spell spell) {
  return absl::StrJoin(items, separator,
                       [&](std::string* out, const auto& item) { absl::StrAppend(out, spell(item)); });
}

std::string Spell(const Summary::TensorEntry& tensor) {
  return absl::StrFormat("(name=%s, type=%s(%d), shape=%s) ", tensor.name, TypeName(tensor.dtype), tensor.dtype,
                         tensor.has_shape ? ShapeString(tensor.shape) : "None");
}

template <typename Items, typename Spell>
std::string FoundLine(const Items& items, std::string_view qualifier, std::string_view noun, Spell spell) {
  if (items.empty()) return absl::StrCat("No ", noun, " spotted.\n");
  return Line("Found ", items.size(), " ", qualifier, noun, ": ", Joined(items, "", spell));
}

// Quoted, if the shell would otherwise make something else of it.
std::string ShellWord(const std::string& word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-./:,=+@").find(c) != std::string_view::npos;
  };
  return std::all_of(word.begin(), word.end(), is_plain)
             ? word
             : absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

// `choice` holds the flags that chose within a SavedModel.
std::string BenchmarkLines(const Summary& summary, const std::string& path, const std::string& choice) {
  std::vector<Summary::TensorEntry> layers = summary.inputs;
  if (!summary.variables_are_saved) layers.insert(layers.end(), summary.variables.begin(), summary.variables.end());
  const auto name = [](const auto& entry) { return entry.name; };
  const auto type = [](const auto& layer) { return TypeName(layer.dtype); };
  const auto shape = [](const auto& layer) { return absl::StrJoin(layer.shape.value_or(Dims()), ","); };
  return Line("To time it, try:") + Line("benchmark_model --graph=", ShellWord(path), choice,
                                         " --show_flops --input_layer=", ShellWord(Joined(layers, ",", name)),
                                         " --input_layer_type=", Joined(layers, ",", type),
                                         " --input_layer_shape=", Joined(layers, ":", shape),
                                         " --output_layer=", ShellWord(Joined(summary.outputs, ",", name)));
}

void PrintSummary(const Summary& summary) {
  const auto output = [](const Summary::OutputEntry& entry) {
    return absl::StrCat("(name=", entry.name, ", op=", entry.op, ") ");
  };
  std::cout << FoundLine(summary.inputs, "possible ", "inputs", Spell)
            << FoundLine(summary.variables, "", "variables", Spell)
            << FoundLine(summary.outputs, "possible ", "outputs", output)
            << absl::StrFormat("Found %d (%s) const parameters, %d (%s) variable parameters, and %d control_edges\n",
                               summary.const_parameters, DescribeCount(summary.const_parameters),
                               summary.variable_parameters, DescribeCount(summary.variable_parameters),
                               summary.control_edges);
  for (const auto& [device, count] : summary.devices)
    std::cout << Line(count, " nodes assigned to device '", device, "'");
  for (const auto& [source, node] : summary.dangling) std::cout << Line("Invalid input ", source, " for node ", node);
  RefuseDanglingEdges(summary);

  std::vector<std::pair<std::string, int64_t>> ops(summary.ops.begin(), summary.ops.end());
  std::stable_sort(ops.begin(), ops.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  std::cout << Line("Op types used: ",
                    Joined(ops, ", ", [](const auto& op) { return absl::StrCat(op.second, " ", op.first); }));
  if (!summary.weight_bytes.empty()) {
    const auto bytes = [](const auto& entry) { return absl::StrCat(HumanBytes(entry.second), " ", entry.first); };
    std::cout << "Weights: " << Joined(summary.weight_bytes, ", ", bytes)
              << absl::StrFormat("; %.2f%% of the float constants' values are zeros\n", 100 * summary.zero_share);
  }
}

void PrintStructure(const Graph& graph) {
  for (const Node* node : ExecutionOrder(graph)) {
    std::vector<Output> edges(node->inputs().begin(), node->inputs().end());
    edges.insert(edges.end(), node->controls().begin(), node->controls().end());
    const std::optional<Tensor> value = node->value();
    std::cout << Line(node->name(), " (", node->op(), "): [", Joined(edges, ", ", SpellEdge), "]",
                      value ? ", value=" + DescribeTensor(*value) : "");
  }
}

}  // namespace

int ParseFlagsAndSummarizeGraph(const std::vector<std::string>& arguments) {
  std::string in_graph, signature, tags, format = "text";
  bool print_structure = false;
  const Program program{"summarize_graph",
                        "--in_graph=MODEL [FLAGS]",
                        "Prints a model's likely inputs and outputs, its size and its ops.",
                        {{"in_graph", &in_graph, "MODEL",
                          "a GraphDef (binary or text), a SavedModel folder, a checkpoint, or a Keras file"},
                         {"signature", &signature, "KEY", kSignatureHelp},
                         {"tags", &tags, "A,B", kTagsHelp},
                         {"format", &format, "text|json", "how to print it (default: text)", Option::kChoice},
                         {"print_structure", &print_structure, "", "also prints every node, in execution order"}}};

  return RunProgram(program, arguments, [&](const std::vector<std::string>&) {
    if (in_graph.empty()) throw Invalid("--in_graph is required");
    if (format == "json" && print_structure) throw Invalid("--print_structure is for --format=text");
    DanglingEdges dangling;
    const Model model = ReadModelToSummarize(in_graph, signature, SplitNames(tags), dangling);
    const Summary summary = Summarize(model, dangling);
    if (format == "json") std::cout << ToJson(summary) << "\n";
    if (format == "text") {
      PrintSummary(summary);
      const std::string choice = (signature.empty() ? "" : " --signature=" + ShellWord(signature)) +
                                 (tags.empty() ? "" : " --tags=" + ShellWord(tags));
      std::cout << BenchmarkLines(summary, in_graph, choice);
    }
    if (print_structure) PrintStructure(*model.graph);
    return 0;
  });
}

}  // namespace graph_transforms
