#include "cc/passes/shape_errors.h"

#include "cc/graph/order.h"
#include "cc/passes/function_bodies.h"
#include "cc/passes/inlining.h"
#include "cc/passes/prune.h"

namespace graph_transforms {
namespace {

// Gives the functions their constants and the shapes of list items, and each site the shapes of its results.
void SpecializeSites(Rewriter& rw, FunctionSimplifier& simplifier) {
  for (Node* node : TopologicalOrder(rw.graph())) {
    if (!node->removed()) simplifier.Specialize(*node, rw);
  }
}

// Makes each v1 loop read what it starts with, and forgets what it ends with.
void KeepFirstStepOfFrames(Graph& graph) {
  for (Node& node : graph) {
    const bool starts_loop = node.Is("Merge") && node.input_count() == 2 && IsBackEdge(*node.input(1), node);
    if (!starts_loop && !node.IsAnyOf({"Enter", "Exit"})) continue;
    const DataType dtype = node.attr("T").type();
    const bool ends_loop = node.Is("Exit");
    node.SetInputs(ends_loop ? std::vector<Output>() : std::vector{node.input(0)});
    node.ResetOp(ends_loop ? "Placeholder" : "Identity");
    node.SetType(ends_loop ? "dtype" : "T", dtype);
  }
}

std::optional<Tensor> ValueOf(Rewriter& rw, Output tensor) {
  const std::optional<Tensor> constant = ConstantOf(tensor);
  return constant ? constant : rw.shapes().KnownValue(tensor);
}

// Shapes follows integers, but not the tests of them that choose a branch.
void FoldIfTest(Node& node, Rewriter& rw) {
  if (node.fed() || OutputCount(node) != 1 || OutputType(node) != tensorflow::DT_BOOL) return;
  if (CallSite::Of(node) || rw.effects().Of(node) != Effect::kNone) return;
  std::vector<Tensor> values;
  for (const Output& input : node.inputs()) {
    const std::optional<Tensor> value = ValueOf(rw, input);
    if (!value) return;
    values.push_back(*value);
  }
  const auto results = rw.shapes().evaluator().Run(node, values, kMostFollowedElements);
  if (results.ok()) rw.BecomeConst(node, results->front());
}

// Nothing unless the tensor is known to be one flag or index.
std::optional<int64_t> ChoiceIn(Rewriter& rw, Output tensor) {
  const std::optional<Tensor> value = ValueOf(rw, tensor);
  const std::vector<int64_t> numbers = value ? value->Ints() : std::vector<int64_t>();
  return numbers.size() == 1 ? std::optional(numbers[0]) : std::nullopt;
}

class ShapeChecker {
 public:
  void Check(Rewriter& rw, const std::string& scope) {
    Shapes& shapes = rw.shapes();
    for (Node* node : TopologicalOrder(rw.graph())) {
      if (node->removed() || node->inputs().empty()) continue;
      std::vector<Fact> facts;
      std::vector<const Fact*> inputs;
      for (const Output& input : node->inputs()) facts.push_back({shapes.Symbolic(input), shapes.KnownValue(input)});
      for (const Fact& fact : facts) inputs.push_back(&fact);
      const std::string name = absl::StrCat(scope, node->name());
      const absl::Status status = shapes.evaluator().InferShapes(*node, inputs).status();
      if (!status.ok()) errors.push_back({name, std::string(status.message())});
      if (const std::optional<CallSite> site = EditableSite(*node)) CheckSite(*site, rw, name + "/");
      FoldIfTest(*node, rw);
    }
  }

  std::vector<ShapeError> errors;

 private:
  void CheckSite(const CallSite& site, Rewriter& rw, const std::string& scope) {
    if (site.is_loop()) {
      if (CheckFunction(site, CallSite::kCondition, rw, scope) != 0) CheckFunction(site, CallSite::kBody, rw, scope);
      return;
    }
    const std::optional<int64_t> choice = ChoiceIn(rw, site.node().input(0));
    for (int branch = 0; branch < site.function_count(); ++branch) {
      if (!choice || branch == site.BranchTaken(*choice)) CheckFunction(site, branch, rw, scope);
    }
  }

  // Returns the choice that its first result makes.
  std::optional<int64_t> CheckFunction(const CallSite& site, int index, Rewriter& outer, const std::string& scope) {
    const int64_t size = FunctionSizes(outer.graph().library()).Of(site.function(index));
    if (size > nodes_left_) return std::nullopt;
    nodes_left_ -= size;
    const FunctionBody body = site.function(index).CopyBody();
    body.graph->SetProducer(outer.graph().producer());
    body.graph->library() = outer.graph().library();
    Rewriter rw(*body.graph);
    for (int slot = 0; slot < site.argument_count(); ++slot) {
      Node& argument = *body.arguments[slot];
      const DataType dtype = argument.attr("T").type();
      const Output given = site.argument(slot);
      rw.Become(argument, "Placeholder", {}).SetType("dtype", dtype).SetShape("shape", outer.shapes().Of(given));
      if (const std::optional<Tensor> value = ValueOf(outer, given)) rw.BecomeConst(argument, *value);
    }
    Check(rw, scope);
    return body.results.empty() ? std::nullopt : ChoiceIn(rw, body.results[0]->input(0));
  }

  int64_t nodes_left_ = kMostInlinedNodes;
};

}  // namespace

std::vector<ShapeError> ShapeErrors(Graph graph) {
  RemoveUnneededNodes(graph);
  Rewriter rw(graph);
  InlineAllCalls(rw);
  FunctionSimplifier simplifier(graph, Rule::kTensorFlow, [&](Rewriter& body) { SpecializeSites(body, simplifier); });
  SpecializeSites(rw, simplifier);
  KeepFirstStepOfFrames(graph);
  rw.ForgetAnalyses();
  ShapeChecker checker;
  checker.Check(rw, "");
  return std::move(checker.errors);
}

}  // namespace graph_transforms
