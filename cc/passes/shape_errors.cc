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

// Nothing unless the tensor is known to be one flag or index.
std::optional<int64_t> ChoiceIn(Rewriter& rw, Output tensor) {
  const std::optional<Tensor> value = ValueOf(rw, tensor);
  const std::vector<int64_t> numbers = value ? value->Ints() : std::vector<int64_t>();
  return numbers.size() == 1 ? std::optional(numbers[0]) : std::nullopt;
}

// Shapes follows sizes, but not all the arithmetic and tests by which they choose a branch.
void FoldIfSmall(Node& node, Rewriter& rw) {
  if (node.fed() || OutputCount(node) != 1 || CallSite::Of(node) || rw.effects().Of(node) != Effect::kNone) return;
  if (IsControlFlow(node) || IsAnyPlaceholder(node)) return;
  if (node.Is("LogicalAnd") && rw.shapes().RankOf(node) == 0) {
    for (const Output& input : node.CopyInputs()) {
      if (ChoiceIn(rw, input) == 0) return rw.BecomeConst(node, *ValueOf(rw, input));
    }
  }
  std::vector<Tensor> values;
  for (const Output& input : node.inputs()) {
    const std::optional<Tensor> value = ValueOf(rw, input);
    if (!value || value->size() > kMostFollowedElements) return;
    values.push_back(*value);
  }
  const auto results = rw.shapes().evaluator().Run(node, values, kMostFollowedElements);
  if (results.ok()) rw.BecomeConst(node, results->front());
}

// Marks a placeholder that stands for a tensor which the model computes.
constexpr std::string_view kComputed = "_computed";

// Whether the caller chooses the tensor's value, and so may take any branch. A computed test may well be there to guard
// a branch against the very shape in hand.
bool IsCallersChoice(Output tensor) {
  tensor = OriginOf(tensor);
  while (tensor->Is("Squeeze")) tensor = OriginOf(tensor->input(0));
  return IsPlaceholder(*tensor) && !tensor->FindAttr(kComputed);
}

// Forgets the shape on each side of a v1 conditional that need not be taken.
void HideGuardedSides(Node& node, Rewriter& rw) {
  const Output test = node.input(1);
  if (test->Is("LoopCond") || IsCallersChoice(test)) return;
  const std::optional<int64_t> choice = ChoiceIn(rw, test);
  Node& unknown = rw.graph().Add("unknown", "Placeholder").SetType("dtype", node.attr("T").type());
  unknown.SetBool(kComputed, true);
  node.MoveReaders([&](int port) { return choice == port ? Output(node, port) : Output(unknown); });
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
      if (IsSwitch(*node)) HideGuardedSides(*node, rw);
      FoldIfSmall(*node, rw);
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
    if (choice) return void(CheckFunction(site, site.BranchTaken(*choice), rw, scope));
    const size_t before = errors.size();
    bool all_fail = true;
    for (int branch = 0; branch < site.function_count(); ++branch) {
      const size_t so_far = errors.size();
      CheckFunction(site, branch, rw, scope);
      all_fail &= errors.size() > so_far;
    }
    if (!all_fail && !IsCallersChoice(site.node().input(0))) errors.resize(before);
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
      if (!IsCallersChoice(given)) argument.SetBool(kComputed, true);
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
