#include <algorithm>

#include "absl/strings/match.h"
#include "cc/pipeline/registry.h"

namespace graph_transforms {
namespace {

struct Logging {
  std::string message;
  bool show_name, show_op;
  int64_t first_n, summarize;
};

void Log(Rewriter& rw, Node& node, const Logging& logging) {
  const std::vector<int> ports = node.ReadPorts();
  if (ports.empty()) return;
  if (FeedsLoopVariable(node) || node.Is("LoopCond") || (IsSwitch(node) && ports.back() > 0)) {
    return rw.Decline(node, "a Print after it would break its loop or conditional");
  }
  std::vector<Output> inputs = {node};
  for (int port : ports) inputs.emplace_back(node, port);
  std::vector<DataType> types;
  for (const Output& input : inputs) {
    const std::optional<DataType> dtype = OutputType(input);
    if (!dtype) return rw.Decline(node, "the type of its output is unknown; load its op with --load_library");
    types.push_back(*dtype);
  }

  const std::vector<Use> uses(node.uses().begin(), node.uses().end());
  const std::string name = absl::StrCat(node.name(), "__print__");
  Node& print = rw.graph().Add(name, "Print", rw.graph().After(node));
  print.SetInputs(inputs);
  print.SetType("T", types[0]).SetTypes("U", absl::MakeConstSpan(types).subspan(1));
  print.SetInt("first_n", logging.first_n).SetInt("summarize", logging.summarize);
  print.SetString("message", absl::StrCat(logging.show_op ? absl::StrCat(";", node.op(), ";") : "",
                                          logging.show_name ? absl::StrCat(";", name, ";") : "", logging.message));
  const bool is_reference = IsReference(node);
  for (const Use& use : uses) {
    if (use.port == 0 && !(is_reference && TakesReferenceAt(*use.reader, use.slot)))
      use.reader->SetInput(use.slot, print);
    // Otherwise nothing would run the Print.
    if (use.port > 0 && ports.front() > 0) use.reader->AddControl(print);
  }
}

void InsertLogging(TransformFuncContext& context, Rewriter& rw) {
  const std::vector<std::string> ops = context.Strings("op"), prefixes = context.Strings("prefix");
  const Logging logging{context.String("message"), context.Bool("show_name"), context.Bool("show_op"),
                        context.Int("first_n"), context.Int("summarize")};
  for (Node* node : rw.graph().Nodes()) {
    const auto starts_name = [&](const std::string& prefix) { return absl::StartsWith(node->name(), prefix); };
    if (!ops.empty() && std::count(ops.begin(), ops.end(), node->op()) == 0) continue;
    if (prefixes.empty() || std::any_of(prefixes.begin(), prefixes.end(), starts_name)) Log(rw, *node, logging);
  }
}

REGISTER_GRAPH_TRANSFORM("insert_logging", InsertLogging)
    .Help(
        "Adds a Print named `<node>__print__` after each selected node that something reads. It writes the node's "
        "values to stderr on each run.")
    .Takes(Parameter::String("op", "Selects nodes of this type.").Repeated())
    .Takes(Parameter::String("prefix", "Selects nodes whose names start with this.").Repeated())
    .Takes(Parameter::String("message", "Printed before the values."))
    .Takes(Parameter::Bool("show_name", "Prints the node's name.").Default("false"))
    .Takes(Parameter::Bool("show_op", "Prints the node's op.").Default("false"))
    .Takes(Parameter::Int("first_n", "Prints on this many runs only; -1 means all.").Default("-1"))
    .Takes(Parameter::Int("summarize", "Prints this many elements of each tensor.").Default("1024"))
    .MakesNamesWith({"__print__"});

}  // namespace
}  // namespace graph_transforms
