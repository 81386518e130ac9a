#include "cc/passes/function_bodies.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "cc/graph/writer.h"
#include "cc/passes/inlining.h"
#include "cc/passes/site_constants.h"
#include "cc/passes/site_shapes.h"
#include "cc/passes/xla.h"
#include "cc/rules/recurrent_cells.h"

namespace graph_transforms {
namespace {

// All bodies together may take this much work: enough to go over those in the file many times, and to inline as much
// as a graph may.
int64_t NodeBudget(const Library& library) {
  constexpr int64_t kBytesForEachNode = 2;
  int64_t bytes = 0;
  for (const auto& function : library.functions()) bytes += function->encoded().size();
  return kMostInlinedNodes + bytes / kBytesForEachNode;
}

// Functions live in the outermost graph's library. Whichever body is being worked on borrows it.
auto LendLibrary(Graph& owner, Graph& borrower) {
  std::swap(owner.library(), borrower.library());
  return absl::Cleanup([&] { std::swap(owner.library(), borrower.library()); });
}

void ListEnds(FunctionBody& body, Effects& effects) {
  Interface& interface = body.graph->interface();
  auto& controls = body.control_results;
  const auto is_idle = [&](const auto& result) { return effects.UpTo(*result.second) < Effect::kWrite; };
  controls.erase(std::remove_if(controls.begin(), controls.end(), is_idle), controls.end());
  for (const Node* argument : body.arguments) interface.Add(Interface::kInputs, argument->name());
  for (const Node* result : body.results) interface.Add(Interface::kOutputs, result->name());
  for (const auto& [key, node] : controls) interface.Add(Interface::kOutputs, node->name());
  for (const Node& node : *body.graph) {
    if (effects.Of(node) == Effect::kWrite) interface.Add(Interface::kOutputs, node.name());
  }
}

// Makes a body a graph like any other, whose calls are inlined. Returns what was not.
std::vector<Declined> Prepare(FunctionBody& body, Graph& outer) {
  const auto loan = LendLibrary(outer, *body.graph);
  Rewriter rw(*body.graph);
  ListEnds(body, rw.effects());
  InlineAllCalls(rw);
  for (Node& node : *body.graph) node.RemoveAttr(kOutputShapesAttr);
  return rw.declined();
}

std::string Inside(const Declined& declined) {
  return absl::StrCat("at '", declined.node, "' inside it, ", declined.reason);
}

// Everything that the result of specializing a site depends on.
std::string Circumstances(const CallSite& site, Rewriter& rw) {
  std::string text = absl::StrCat(site.node().op(), site.node().listed() ? " listed" : "");
  if (rw.effects().UpTo(site.node()) != Effect::kNone) text += " after effects";
  if (rw.conditions().IsConditional({site.node(), kControlPort})) text += " in a branch";
  for (const tensorflow::NameAttrList& function : site.functions()) absl::StrAppend(&text, " ", function.name());
  for (int port : site.node().ReadPorts()) absl::StrAppend(&text, " ", port);
  for (const auto& shape : site.node().attr("output_shapes").list().shape()) text += ShapeString(ShapeOf(shape));
  for (int index = 0; index < site.argument_count(); ++index) {
    const Output argument = site.argument(index);
    absl::StrAppend(&text, " ", ShapeString(rw.shapes().Of(argument)), ShapeString(ItemShape(rw, argument)));
    const Node* constant = ConstantToPassIn(site, index);
    if (constant) absl::StrAppend(&text, "=", constant->name());
    if (OriginOf(argument)->Is("TensorListReserve")) absl::StrAppend(&text, "=", OriginOf(argument)->name());
  }
  return text;
}

}  // namespace

FunctionSimplifier::FunctionSimplifier(const Graph& graph, Rule::Target target, std::function<void(Rewriter&)> simplify)
    : target_(target), simplify_(std::move(simplify)), nodes_left_(NodeBudget(graph.library())) {}

void FunctionSimplifier::Specialize(Node& node, Rewriter& rw) {
  const std::optional<CallSite> site = EditableSite(node);
  if (!site) return;
  // Whether converters know a loop shows only once its body is simplified, and they need its weights as arguments.
  const bool is_for_converters = site->is_loop() && target_ == Rule::kPortable;
  std::optional<Outcome> settled = SpecializeOnce(*site, rw, is_for_converters ? kKeepWeightsOutside : kPassWeightsIn);
  if (settled && is_for_converters && !ConvertersFuse(*Loop::Of(node))) {
    settled = SpecializeOnce(*site, rw, kPassWeightsIn);
  }
  if (!settled) return;
  for (const std::string& reason : settled->declined) rw.Decline(node, reason);
}

// Returns nothing if it changed the site.
std::optional<FunctionSimplifier::Outcome> FunctionSimplifier::SpecializeOnce(const CallSite& site, Rewriter& rw,
                                                                              Weights weights) {
  const std::string circumstances = absl::StrCat(weights, Circumstances(site, rw));
  if (const auto known = settled_.find(circumstances); known != settled_.end()) return known->second;
  Graph& graph = rw.graph();
  Outcome outcome;
  for (int function = 0; function < site.function_count(); ++function) {
    if (Afford(site.function(function), graph.library())) continue;
    outcome.declined = {"its functions are not simplified, as they call themselves or are too large written out"};
    return settled_[circumstances] = outcome;
  }

  const int64_t edits = graph.edits();
  SiteEditor editor(rw, site);
  for (FunctionBody& body : editor.bodies()) {
    for (const Declined& declined : Prepare(body, graph)) outcome.declined.push_back(Inside(declined));
  }
  SiteConstants constants(rw, editor);
  constants.PassIn(weights == kPassWeightsIn);
  PassShapesIn(rw, editor);
  for (FunctionBody& body : editor.bodies()) SimplifyBody(body, graph, outcome);
  PassShapesOut(rw, editor);
  constants.LiftWeights();
  editor.Commit();

  if (graph.edits() == edits) return settled_[circumstances] = outcome;
  for (const auto& [rule, count] : outcome.rule_counts) rw.rule_counts()[rule] += count;
  return std::nullopt;
}

bool FunctionSimplifier::Afford(const Function& function, const Library& library) {
  const int64_t size = FunctionSizes(library).Of(function);
  if (size > std::min(nodes_left_, kMostInlinedNodes)) return false;
  nodes_left_ -= size;
  return true;
}

void FunctionSimplifier::SimplifyBody(FunctionBody& body, Graph& outer, Outcome& outcome) {
  const auto loan = LendLibrary(outer, *body.graph);
  // A listed node may be replaced, but its heir gets its name.
  std::vector<std::string_view> control_names;
  for (const auto& [key, node] : body.control_results) control_names.push_back(node->name());
  Rewriter rw(*body.graph);
  simplify_(rw);
  for (size_t i = 0; i < control_names.size(); ++i) body.control_results[i].second = body.graph->Find(control_names[i]);
  for (const Declined& declined : rw.declined()) outcome.declined.push_back(Inside(declined));
  for (const auto& [rule, count] : rw.rule_counts()) outcome.rule_counts[rule] += count;
}

void FunctionSimplifier::SimplifyOthers(Rewriter& rw) {
  Graph& graph = rw.graph();
  Library& library = graph.library();
  if (library.functions().empty() || MayUpdateInPlace(graph)) return;
  absl::flat_hash_set<std::string_view> seen;
  for (const Function* compiled : FunctionsCompiledByXla(graph)) seen.insert(compiled->name());
  std::vector<std::shared_ptr<const Function>> simplified;
  // Each graph to look through, with the node of the outermost graph that leads to it.
  std::vector<std::pair<const Graph*, const Node*>> pending = {{&graph, nullptr}};
  while (!pending.empty()) {
    const auto [part, way_in] = pending.back();
    pending.pop_back();
    for (Node& node : *part) {
      const Node& outermost = way_in ? *way_in : node;
      library.ForEachReferenced(node, [&](const Function& function) {
        if (!seen.insert(function.name()).second || !CanBeRewritten(function) || !Afford(function, library)) return;
        if (IsBranchOrLoop(node)) return void(pending.emplace_back(function.body().graph.get(), &outermost));
        FunctionBody body = function.CopyBody();
        body.graph->SetProducer(graph.producer());
        Outcome outcome;
        Prepare(body, graph);
        SimplifyBody(body, graph, outcome);
        body.graph->RepairColocation();
        simplified.push_back(WriteFunction(function, body, function.name()));
        pending.emplace_back(simplified.back()->body().graph.get(), &outermost);
        for (const std::string& reason : outcome.declined) rw.Decline(outermost, reason);
        for (const auto& [rule, count] : outcome.rule_counts) rw.rule_counts()[rule] += count;
      });
    }
  }
  for (auto& function : simplified) {
    if (function->encoded() == library.Find(function->name())->encoded()) continue;
    library.Add(std::move(function));
    graph.CountEdit();
  }
  rw.ForgetAnalyses();
}

Rule SpecializingRule(FunctionSimplifier* simplifier) {
  return {"specialize_functions",
          {"If", "StatelessIf", "Case", "StatelessCase", "While", "StatelessWhile"},
          "Applies all rules inside a loop or conditional, with the constants and shapes that it is given, and drops "
          "the arguments and results that are not needed.",
          [simplifier](Node& node, Rewriter& rw) { simplifier->Specialize(node, rw); },
          Rule::kLate};
}

}  // namespace graph_transforms
