#include "cc/freeze/prepare.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "cc/freeze/initializers.h"
#include "cc/freeze/input_shapes.h"
#include "cc/freeze/key_names.h"
#include "cc/freeze/likely_ends.h"
#include "cc/freeze/load_state.h"
#include "cc/freeze/saved_objects.h"
#include "cc/freeze/saver.h"
#include "cc/freeze/signatures.h"
#include "cc/freeze/training_graphs.h"
#include "cc/graph/order.h"
#include "cc/passes/devices.h"
#include "cc/passes/inlining.h"
#include "cc/passes/prune.h"
#include "cc/rewrite/worklist.h"

namespace graph_transforms {
namespace {

void AddNew(std::vector<std::string>& names, const std::vector<std::string>& more) {
  absl::flat_hash_set<std::string> known(names.begin(), names.end());
  for (const std::string& name : more) {
    if (known.insert(name).second) names.push_back(name);
  }
}

Node* FindListed(const Graph& graph, std::string_view listed) {
  return graph.Find(TensorName::Parse(WithoutKey(listed)).node);
}

bool AllExist(const Graph& graph, const std::vector<std::string>& names) {
  return std::all_of(names.begin(), names.end(), [&](const std::string& name) { return FindListed(graph, name); });
}

// Lists these tensors, and what loads the model.
void ListEnds(Model& model, const Ends& ends) {
  Interface& interface = model.graph->interface();
  interface.Clear();
  interface.Set(Interface::kInputs, ends.inputs);
  interface.Set(Interface::kOutputs, ends.outputs);
  interface.Set(Interface::kInitializers, model.init_ops);
  interface.Add(Interface::kInitializers, model.restore->op);
  interface.Add(Interface::kAssetPaths, model.restore->path_tensor);
  for (const Asset& asset : model.assets) interface.Add(Interface::kAssetPaths, asset.tensor);
}

// Removes what neither these tensors nor the loading of the model need, before anything else can object to it.
void CutDownTo(Model& model, const Ends& ends) {
  ListEnds(model, ends);
  RemoveUnneededNodes(*model.graph);
}

Ends AllEnds(Model& model, const Selection& selection) {
  Ends all{selection.inputs, selection.outputs};
  for (const Ends& ends : EndsOfSignatures(model)) {
    AddNew(all.inputs, ends.inputs);
    AddNew(all.outputs, ends.outputs);
  }
  return all;
}

void Remember(const Model& model, Original* original) {
  if (!original) return;
  *original = {std::make_unique<Graph>(*model.graph), model.restore, model.init_ops, model.assets};
  if (model.restore) original->checkpoint_stamp = StampOfCheckpoint(model.restore->checkpoint);
}

// The model's own inputs, where the user lists none: those that the outputs need.
std::vector<std::string> ImpliedInputs(Model& model, const std::vector<std::string>& outputs) {
  Graph& graph = *model.graph;
  std::vector<Node*> roots;
  for (const std::string& name : outputs) roots.push_back(&graph.Get(TensorName::Parse(name).node, "output"));
  NodeMap<bool> needed = Ancestors(roots);
  const std::vector<std::string> names = AllEnds(model, {}).inputs;
  const absl::flat_hash_set<std::string> keys(names.begin(), names.end());
  std::vector<std::string> inputs;
  for (const Node& node : graph) {
    const bool is_input = model.signatures.empty() ? IsAnyPlaceholder(node) : keys.contains(node.name());
    if (needed[node] && is_input) inputs.emplace_back(node.name());
  }
  return inputs;
}

// Each signature of a TensorFlow 2 model calls its own copy of the network, so a node of one that was not chosen is of
// no use. Other nodes that are listed, such as variables, stay.
void RemoveOtherSignatures(Model& model, const Selection& selection) {
  Ends ends = AllEnds(model, {});
  for (const std::string& name : selection.outputs) {
    const Node* node = FindListed(*model.graph, name);
    if (node && !IsPlaceholder(*node) && !IsCall(*node)) ends.outputs.emplace_back(node->name());
  }
  CutDownTo(model, ends);
}

void SelectFromGraphDef(Model& model, Selection wanted, Remarks& remarks, Original* original) {
  Graph& graph = *model.graph;
  if (wanted.moving_averages) throw Invalid("moving averages come from a checkpoint; name it with --input_checkpoint");
  TopologicalOrder(graph);  // Refuses a cycle.
  NameListedTensors(model, wanted.inputs, wanted.outputs);
  SetInterface(graph, wanted.inputs, wanted.outputs, remarks);
  ListTableInitializers(graph);
  if (wanted.to_deploy) ListStateInitializers(graph);
  model.init_ops = graph.interface().Names(Interface::kInitializers);
  Remember(model, original);
}

// A checkpoint often leaves out a streaming model's state, and a graph file does not name what fills its tables.
void FindInitializers(Model& model, const std::vector<std::string>& outputs, bool is_graph_file) {
  Graph& graph = *model.graph;
  Interface& interface = graph.interface();
  for (const std::string& name : outputs) interface.Add(Interface::kOutputs, WithoutKey(name));
  if (is_graph_file) ListTableInitializers(graph);
  if (Node* restore = graph.Find(TensorName::Parse(model.restore->op).node)) {
    NodeMap<bool> saver = Ancestors({restore});
    ListStateInitializers(graph, StateUsedBy(graph, saver));
  }
  AddNew(model.init_ops, interface.Names(Interface::kInitializers));
  interface.Clear();
}

// For a model without signatures whose outputs are not listed.
void GuessEnds(const Model& model, Selection& wanted, Remarks& remarks) {
  if (model.has_objects) {
    throw Invalid(
        "the model has no signature; save it with tf.saved_model.save(..., signatures=...) or model.export()");
  }
  wanted.outputs = LikelyInferenceOutputs(*model.graph);
  if (wanted.outputs.empty()) throw Invalid("the model has no obvious output; name one with --outputs");
  remarks.notes.push_back(NoteOnImpliedOutputs(wanted.outputs));
  if (!wanted.inputs.empty()) return;
  wanted.inputs = InputsInPlaceOfPipeline(*model.graph, wanted.outputs);
  if (wanted.inputs.empty()) return;
  remarks.notes.push_back(
      absl::StrCat("the input pipeline is cut off, so the inputs are: ", absl::StrJoin(wanted.inputs, ", ")));
}

// Cuts the model down and inlines its calls. The original is kept as early as it has all the listed names, since
// one may be that of a node inside a function.
void CutAndInline(Model& model, Selection& wanted, Remarks& remarks, Original* original) {
  Graph& graph = *model.graph;
  if (model.has_objects && !model.signatures.empty()) RemoveOtherSignatures(model, wanted);
  const bool named_outside_calls = AllExist(graph, wanted.inputs) && AllExist(graph, wanted.outputs);
  if (named_outside_calls) {
    NameListedTensors(model, wanted.inputs, wanted.outputs);
    CutDownTo(model, AllEnds(model, wanted));
  }
  graph.library().KeepOnlyNeededBy(graph);
  ClearDevices(graph);
  for (Node& node : graph) node.RemoveAttr(kOutputShapesAttr);
  if (named_outside_calls) Remember(model, original);
  Rewriter rw(graph);
  InlineAllCalls(rw);
  // Only a SavedModel is written with all signatures. In a GraphDef, tf2onnx would refuse these calls.
  if (!wanted.all_signatures) ApplyRules(rw, {LstmInliningRule()});
  for (const auto& [node, reason] : rw.declined()) remarks.declined.push_back({"freezing", std::string(node), reason});
  if (named_outside_calls) return;
  graph.interface().Clear();
  NameListedTensors(model, wanted.inputs, wanted.outputs);
  // The original must do without those inputs too, as the tables behind them will not be filled.
  if (!wanted.inputs.empty()) {
    graph.interface().Set(Interface::kInputs, wanted.inputs);
    graph.interface().Set(Interface::kOutputs, wanted.outputs.empty() ? AllEnds(model, {}).outputs : wanted.outputs);
    graph.interface().RequireInputs(true);
    StopWaitingForUnlistedInputs(rw);
    graph.interface().Clear();
  }
  Remember(model, original);
}

void SelectFromStoredModel(Model& model, const Selection& selection, bool is_graph_file, Remarks& remarks,
                           Original* original) {
  Graph& graph = *model.graph;
  const bool listed = !selection.inputs.empty() || !selection.outputs.empty();
  ChooseSignatures(model, selection.signature, selection.all_signatures && !listed);
  Selection wanted = selection;
  if (model.signatures.empty() && wanted.outputs.empty()) GuessEnds(model, wanted, remarks);
  AddSaverIfMissing(model);
  if (model.kind == Model::kCheckpoint) FindInitializers(model, wanted.outputs, is_graph_file);
  if (wanted.moving_averages) LoadMovingAverages(model);
  NameNodesAfterKeys(model);
  MatchGraphToObjects(model);
  CutAndInline(model, wanted, remarks, original);
  if (wanted.inputs.empty()) CutAtSignatureInputs(model);

  const Ends of_signatures = AllEnds(model, {});
  Interface& interface = graph.interface();
  interface.Clear();
  interface.Set(Interface::kOutputs, wanted.outputs.empty() ? of_signatures.outputs : wanted.outputs);
  interface.Set(Interface::kInputs, !wanted.inputs.empty()   ? wanted.inputs
                                    : wanted.outputs.empty() ? of_signatures.inputs
                                                             : ImpliedInputs(model, wanted.outputs));
  interface.RequireInputs(!wanted.inputs.empty());
  interface.outputs_are_listed = !selection.outputs.empty();
  RequireListedNodes(graph);
  for (const std::string& name : wanted.inputs) {
    const Node& input = *graph.Find(TensorName::Parse(name).node);
    if (!IsAnyPlaceholder(input)) interface.cut_on_loading.push_back(name);
  }
  Rewriter rw(graph);
  CutAtComputedInputs(rw);
}

}  // namespace

void SelectPart(Model& model, const Selection& selection, Remarks& remarks, Original* original) {
  if (model.kind != Model::kSavedModel && !selection.signature.empty()) {
    throw Invalid("the model is not a SavedModel, so it has no signature '", selection.signature, "' to choose");
  }
  const bool is_graph_file = model.kind == Model::kGraphDef;
  if (!selection.checkpoint.empty()) UseCheckpoint(model, selection.checkpoint);
  if (model.kind == Model::kGraphDef) return SelectFromGraphDef(model, selection, remarks, original);
  SelectFromStoredModel(model, selection, is_graph_file, remarks, original);
}

void PrepareModel(Model& model, const Selection& selection, Remarks& remarks, Original* original) {
  SelectPart(model, selection, remarks, original);
  if (model.kind != Model::kGraphDef) {
    FreezeState(model, remarks);
    if (original) original->init_ops = model.init_ops;
    model.graph->RepairColocation();
  }
  PinInputShapes(model, selection.input_shapes);
}

}  // namespace graph_transforms
