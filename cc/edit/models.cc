#include "cc/edit/models.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "cc/edit/editor.h"
#include "cc/edit/importing.h"
#include "cc/freeze/signatures.h"
#include "cc/freeze/state.h"
#include "cc/graph/order.h"
#include "cc/graph/writer.h"
#include "cc/passes/prune.h"

namespace graph_transforms {
namespace {

using tensorflow::SignatureDef;
using tensorflow::TensorInfo;
using TensorMap = google::protobuf::Map<std::string, TensorInfo>;

SignatureDef& OnlySignature(Model& model) { return model.signatures.begin()->second; }

std::set<std::string> KeysOf(const TensorMap& tensors) {
  std::set<std::string> keys;
  for (const auto& [key, info] : tensors) keys.insert(key);
  return keys;
}

// Leaves the model one signature, in which tensors have their present names.
void SettleSignature(Model& model) {
  if (model.signatures.size() > 1 && !model.signatures.count(kDefaultSignature)) {
    throw Invalid("the model has several signatures and none is ", kDefaultSignature, "; load it with signature=KEY");
  }
  Remarks unused;
  ChooseSignatures(model, "", /*keep_all=*/false);
  FinishSignatures(model, unused);
  Rewriter rw(*model.graph);
  CutAtComputedInputs(rw);
  model.graph->RepairColocation();
  for (Asset& asset : model.assets) asset.tensor = model.graph->interface().CurrentName(asset.tensor);
}

using NamesByPart = std::map<Interface::Part, std::vector<std::string>>;
constexpr Interface::Part kBesidesOutputs[] = {Interface::kInputs, Interface::kInitializers, Interface::kAssetPaths};

// Lists the ends of the only signature, and what loaded the model `before`, and removes what none of them needs.
void ListSignature(Model& model, NamesByPart before) {
  const Ends ends = EndsOfSignatures(model).front();
  Graph& graph = *model.graph;
  Interface& interface = graph.interface();
  interface.Clear();
  interface.Set(Interface::kInputs, ends.inputs);
  interface.Set(Interface::kOutputs, ends.outputs);
  for (auto part : {Interface::kInitializers, Interface::kAssetPaths}) interface.Set(part, before[part]);
  RemoveUnneededNodes(graph);
  graph.RepairColocation();
  // An input with a default is in no signature, but can still be fed.
  for (const std::string& name : before[Interface::kInputs]) {
    const Node* node = graph.Find(TensorName::Parse(name).node);
    if (node && node->Is("PlaceholderWithDefault") && !node->fed()) interface.Add(Interface::kInputs, name);
  }
}

// One model's share of a graph that it has been imported into.
class Part {
 public:
  Part(Model& model, Graph& joined) : model_(model), copies_(ImportGraph(*model.graph, joined)) {}

  SignatureDef& signature() { return OnlySignature(model_); }
  Output TensorNamed(std::string_view name) {
    const Output own = SignatureTensor(*model_.graph, name);
    return {*copies_[*own], own.port};
  }
  // `side` is "input" or "output".
  Output TensorOfKey(const TensorMap& tensors, const std::string& key, std::string_view side) {
    if (!tensors.contains(key)) {
      throw Invalid("there is no ", side, " '", key, "' to connect; there are: ", absl::StrJoin(KeysOf(tensors), ", "));
    }
    if (!tensors.at(key).has_name()) throw Invalid("the ", side, " '", key, "' is sparse or ragged");
    return TensorNamed(tensors.at(key).name());
  }

  // Adds what is left of the model's signature, and its assets, to those of `joined`.
  void AddTo(Model& joined) {
    SignatureDef& all = OnlySignature(joined);
    for (const std::string& key : KeysOf(signature().inputs())) {
      const std::string new_key = AddEntry(key, signature().inputs().at(key), *all.mutable_inputs());
      if (signature().defaults().contains(key)) (*all.mutable_defaults())[new_key] = signature().defaults().at(key);
    }
    for (const std::string& key : KeysOf(signature().outputs())) {
      AddEntry(key, signature().outputs().at(key), *all.mutable_outputs());
    }
    for (const Asset& asset : model_.assets) {
      const Path source = std::filesystem::absolute(model_.PathOf(asset));
      std::string name = asset.name;
      const auto clashes = [&](const Asset& other) { return other.name == name && other.source != source; };
      for (int n = 1; std::any_of(joined.assets.begin(), joined.assets.end(), clashes); ++n) {
        name = absl::StrCat(n, "_", asset.name);
      }
      joined.assets.push_back({SignatureSpelling(TensorNamed(asset.tensor)), name, source});
    }
    if (!model_.assets.empty()) joined.traces.insert(joined.traces.end(), model_.traces.begin(), model_.traces.end());
    joined.bytes += model_.bytes;
  }
  void AddNames(NamesByPart& names) {
    for (Interface::Part part : kBesidesOutputs) {
      for (const Node* node : model_.graph->interface().Nodes(part)) names[part].emplace_back(copies_[*node]->name());
    }
  }

 private:
  std::string AddEntry(const std::string& wish, const TensorInfo& info, TensorMap& tensors) {
    std::string key = wish;
    for (int suffix = 1; tensors.contains(key); ++suffix) key = absl::StrCat(wish, "_", suffix);
    TensorMap entry;
    entry[key] = info;
    ForEachTensor(entry, [&](auto&, std::string& name, auto) { name = SignatureSpelling(TensorNamed(name)); });
    tensors[key] = entry[key];
    return key;
  }

  Model& model_;
  NodeMap<Node*> copies_;
};

// A model with no nodes, and the tags and the signature's key of another.
Model EmptyModelFor(const Model& model, int producer) {
  Model empty;
  empty.graph = std::make_unique<Graph>();
  empty.graph->SetProducer(producer);
  empty.tags = model.tags;
  empty.signatures[model.signatures.begin()->first].set_method_name(kPredictMethod);
  return empty;
}

void Assemble(Model& joined, std::initializer_list<Part*> parts) {
  NamesByPart names;
  for (Part* part : parts) {
    part->AddTo(joined);
    part->AddNames(names);
  }
  ListSignature(joined, names);
  // Where a graph has marked initialisers, reading it again looks for no others.
  const std::vector<Node*> initializers = joined.graph->interface().Nodes(Interface::kInitializers);
  if (std::any_of(initializers.begin(), initializers.end(), LoadsModel)) {
    for (Node* node : initializers) node->SetBool(kLoadsModelAttr, true);
  }
  joined.graph->library().KeepOnlyNeededBy(*joined.graph);
}

std::map<std::string, std::string> ImpliedLinks(const std::set<std::string>& outputs,
                                                const std::set<std::string>& inputs) {
  if (outputs.size() == 1 && inputs.size() == 1) return {{*inputs.begin(), *outputs.begin()}};
  std::map<std::string, std::string> links;
  for (const std::string& key : inputs) {
    if (outputs.count(key)) links[key] = key;
  }
  if (!links.empty()) return links;
  throw Invalid("it is not clear which of the outputs (", absl::StrJoin(outputs, ", "), ") feeds which of the inputs (",
                absl::StrJoin(inputs, ", "), "); say so with inputs={INPUT: OUTPUT}");
}

void Feed(Rewriter& rw, Output source, Output input) {
  if (OutputCount(*input) != 1) throw Invalid("the input '", SpellEdge(input), "' is one of a node's several outputs");
  CheckCanStandFor(source, input, rw.shapes());
  const DataType dtype = OutputType(input).value_or(tensorflow::DT_INVALID);
  input->ClearEdges();
  rw.Become(*input, "Identity", {source}).SetType("T", dtype);
}

// A GraphDef has no keys, so an end whose node had to take another name gets its own back from an inner node.
void RestoreNames(Part& part, TensorMap& tensors, NodeMap<bool>& is_end) {
  ForEachTensor(tensors, [&](auto&, std::string& name, auto) {
    Node& end = *part.TensorNamed(name);
    const std::string_view own_name = TensorName::Parse(name).node;
    Graph& graph = end.graph();
    Node* holder = graph.Find(own_name);
    if (!holder || is_end[*holder]) return;
    graph.Rename(*holder, absl::StrCat("first/", own_name));
    graph.Rename(end, own_name);
  });
}

}  // namespace

Model SeparateCopy(const Model& original) {
  Model model = original;
  SettleSignature(model);
  Model copy = EmptyModelFor(model, model.graph->producer());
  Part part(model, *copy.graph);
  Assemble(copy, {&part});
  return copy;
}

void SetOutputs(Model& model, const std::vector<std::pair<std::string, Output>>& outputs) {
  if (outputs.empty()) throw Invalid("a model needs at least one output");
  Graph& graph = *model.graph;
  SettleSignature(model);
  SignatureDef& signature = OnlySignature(model);
  const SignatureDef old = signature;
  signature.clear_outputs();
  signature.set_method_name(kPredictMethod);

  std::vector<Node*> fetched;
  for (const auto& [key, tensor] : outputs) fetched.push_back(tensor.node);
  NodeMap<bool> needed = Ancestors(fetched);
  for (const auto& [key, info] : old.inputs()) {
    if (info.has_name() && !needed[*SignatureTensor(graph, info.name())]) signature.mutable_inputs()->erase(key);
  }

  Rewriter rw(graph);
  for (auto [key, tensor] : outputs) {
    if (rw.conditions().IsConditional(tensor)) throw Invalid("'", SpellEdge(tensor), "' is inside a loop or branch");
    if (!OutputType(tensor)) throw Invalid("the type of '", SpellEdge(tensor), "' is unknown; load its op first");
    if (Node* holder = graph.Find(key); holder && !needed[*holder] && !holder->fed()) {
      graph.Rename(*holder, absl::StrCat(key, "/former"));
    }
    if (!key.empty() && key != SpellEdge(tensor)) tensor = Editor(rw).Add("Identity", {tensor}, {}, key);
    for (const std::string& old_key : KeysOf(old.outputs())) {
      if (key.empty() && old.outputs().at(old_key).name() == SignatureSpelling(tensor)) key = old_key;
    }
    TensorInfo& info = (*signature.mutable_outputs())[key.empty() ? SpellEdge(tensor) : key];
    info.set_name(SignatureSpelling(tensor));
    info.set_dtype(*OutputType(tensor));
    SetShape(*info.mutable_tensor_shape(), rw.shapes().Of(tensor));
  }
  NamesByPart names;
  for (Interface::Part part : kBesidesOutputs) names[part] = graph.interface().Names(part);
  ListSignature(model, names);
}

Model Connect(Model first, Model second, std::map<std::string, std::string> links) {
  Model joined = EmptyModelFor(second, std::max(first.graph->producer(), second.graph->producer()));
  Graph& graph = *joined.graph;
  Part front(first, graph), back(second, graph);
  TensorMap &outputs = *front.signature().mutable_outputs(), &inputs = *back.signature().mutable_inputs();
  if (links.empty()) links = ImpliedLinks(KeysOf(outputs), KeysOf(inputs));

  Rewriter rw(graph);
  for (const auto& [input, output] : links) {
    Feed(rw, front.TensorOfKey(outputs, output, "output"), back.TensorOfKey(inputs, input, "input"));
  }
  for (const auto& [input, output] : links) {
    inputs.erase(input);
    outputs.erase(output);
  }

  NodeMap<bool> is_end;
  for (Part* part : {&front, &back}) {
    for (TensorMap* tensors : {part->signature().mutable_inputs(), part->signature().mutable_outputs()}) {
      ForEachTensor(*tensors, [&](auto&, std::string& name, auto) { is_end[*part->TensorNamed(name)] = true; });
    }
  }
  RestoreNames(back, inputs, is_end);
  RestoreNames(back, *back.signature().mutable_outputs(), is_end);
  graph.RepairColocation();
  Assemble(joined, {&front, &back});
  return joined;
}

}  // namespace graph_transforms
