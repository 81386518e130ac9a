#include "cc/pipeline/signatures.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "cc/graph/order.h"
#include "cc/passes/prune.h"
#include "cc/runtime/shapes.h"

namespace graph_transforms {
namespace {

using tensorflow::SignatureDef;
using tensorflow::TensorInfo;

Output TensorNamed(const Graph& graph, std::string_view name) {
  const TensorName tensor = TensorName::Parse(name);
  return {graph.Get(tensor.node, "signature's tensor"), std::max(tensor.port, 0)};
}

std::string Spell(Output output) {
  return OutputCount(*output) == 0 ? std::string(output->name()) : absl::StrCat(output->name(), ":", output.port);
}

std::string Short(std::string_view name) {
  const TensorName tensor = TensorName::Parse(name);
  return std::string(tensor.port == 0 ? tensor.node : name);
}

// Gives tensors the names of their keys.
class Namer {
 public:
  explicit Namer(Graph& graph) : rw_(graph) {}

  // Keeps the node's present name from being taken.
  void Reserve(const Node& node) { settled_[node] = true; }

  Output NameInput(Output tensor, std::string_view signature, const std::string& key, const TensorInfo* info) {
    const auto [entry, added] = inputs_.try_emplace({tensor.node, tensor.port}, tensor);
    if (!added || (settled_[*tensor] && OutputCount(*tensor) == 1)) return entry->second;
    if (OutputCount(*tensor) != 1) {
      const std::vector<Use> uses(tensor->uses().begin(), tensor->uses().end());
      entry->second = AddIdentity(tensor, info);
      for (const Use& use : uses) {
        if (use.port == tensor.port) use.reader->SetInput(use.slot, entry->second);
      }
    }
    Claim(*entry->second, signature, key);
    return entry->second;
  }

  Output NameOutput(Output tensor, std::string_view signature, const std::string& key, const TensorInfo* info) {
    if (OutputCount(*tensor) == 0) return Reserve(*tensor), tensor;
    const auto input = inputs_.find({tensor.node, tensor.port});
    if (input != inputs_.end()) tensor = input->second;
    const auto [entry, added] = outputs_.try_emplace({tensor.node, tensor.port, key}, tensor);
    if (!added) return entry->second;
    if (tensor.port > 0 || tensor->name() != key || input != inputs_.end()) entry->second = AddIdentity(tensor, info);
    Claim(*entry->second, signature, key);
    return entry->second;
  }

 private:
  Node& AddIdentity(Output tensor, const TensorInfo* info) {
    const DataType dtype = OutputType(tensor).value_or(info ? WithoutRef(info->dtype()) : tensorflow::DT_FLOAT);
    Node& identity = rw_.graph().Add("signature", "Identity", rw_.graph().After(*tensor)).SetType("T", dtype);
    identity.AddInput(tensor);
    return identity;
  }

  // Where two tensors have one key, the later is named <signature>/<key>.
  void Claim(Node& node, std::string_view signature, const std::string& key) {
    Graph& graph = rw_.graph();
    std::string name = ToLegalNodeName(key);
    Node* holder = graph.Find(name);
    if (holder && holder != &node && settled_[*holder]) {
      name = ToLegalNodeName(absl::StrCat(signature, "/", key));
    } else if (holder && holder != &node) {
      graph.Rename(*holder, name + "/value");
    }
    graph.Rename(node, name);
    Reserve(node);
  }

  Rewriter rw_;
  NodeMap<bool> settled_;
  absl::flat_hash_map<std::pair<Node*, int>, Output> inputs_;
  absl::flat_hash_map<std::tuple<Node*, int, std::string>, Output> outputs_;
};

void Describe(TensorInfo& info, Output tensor, Shapes& shapes) {
  const std::optional<DataType> dtype = OutputType(tensor);
  if (!dtype) throw Invalid("the type of '", Spell(tensor), "' is unknown; load its op with --load_library");
  info.set_name(Spell(tensor));
  info.set_dtype(*dtype);
  SetShape(*info.mutable_tensor_shape(), shapes.Of(tensor));
}

SignatureDef SignatureOfInterface(Graph& graph, const std::vector<Asset>& assets) {
  Interface& interface = graph.interface();
  SignatureDef signature;
  signature.set_method_name("tensorflow/serving/predict");
  Shapes shapes(graph);
  std::vector<Node*> fetched;
  for (const std::string& name : interface.outputs) {
    const Output tensor = TensorNamed(graph, name);
    fetched.push_back(tensor.node);
    if (OutputCount(*tensor) == 0) {
      interface.initializers.push_back(name);
    } else {
      Describe((*signature.mutable_outputs())[Short(name)], tensor, shapes);
    }
  }
  std::set<std::string> inputs;
  for (const std::string& name : interface.inputs) {
    if (interface.inputs_are_required) inputs.insert(Short(name));
  }
  NodeMap<bool> needed = Ancestors(fetched, [](const Node& node) { return node.listing().cut; });
  for (const Node& node : graph) {
    if (needed[node] && IsPlaceholder(node)) inputs.emplace(node.name());
  }
  for (const Asset& asset : assets) inputs.erase(Short(asset.tensor));
  for (const std::string& name : inputs)
    Describe((*signature.mutable_inputs())[name], TensorNamed(graph, name), shapes);
  return signature;
}

}  // namespace

void ChooseSignatures(Model& model, const std::string& key, bool keep_all) {
  auto& signatures = model.signatures;
  if (key.empty() && (keep_all || signatures.size() <= 1)) return;
  const auto chosen = signatures.find(key.empty() ? kDefaultSignature : key);
  if (chosen == signatures.end()) {
    const std::string keys = absl::StrJoin(signatures, ", ", [](std::string* out, const auto& s) { *out += s.first; });
    if (key.empty())
      throw Invalid("the model has no ", kDefaultSignature, " signature; choose with --signature from: ", keys);
    throw NotFound("the model has no signature '", key, "'; it has: ", keys.empty() ? "none" : keys);
  }
  signatures = {*chosen};
}

std::vector<Ends> EndsOfSignatures(Model& model) {
  std::vector<Ends> all;
  for (auto& [key, signature] : model.signatures) {
    Ends& ends = all.emplace_back();
    ForEachTensor(*signature.mutable_inputs(),
                  [&](auto&, std::string& name, auto) { ends.inputs.push_back(Short(name)); });
    ForEachTensor(*signature.mutable_outputs(),
                  [&](auto&, std::string& name, auto) { ends.outputs.push_back(Short(name)); });
  }
  return all;
}

void NameNodesAfterKeys(Model& model) {
  Graph& graph = *model.graph;
  // Names change on the way, so every name that the model holds is looked up first and spelt again at the end.
  struct Reference {
    std::string* name;
    Output tensor;
    std::string signature = {}, key = {};
    const TensorInfo* info = nullptr;
  };
  std::vector<Reference> inputs, outputs, others;
  const auto collect = [&](const std::string& signature_key, SignatureDef& signature) {
    for (auto [tensors, list] :
         {std::pair(signature.mutable_inputs(), &inputs), {signature.mutable_outputs(), &outputs}}) {
      ForEachTensor(*tensors, [&, list = list](const std::string& key, std::string& name, TensorInfo* info) {
        list->push_back({&name, TensorNamed(graph, name), signature_key, key, info});
      });
    }
  };
  if (model.signatures.count(kDefaultSignature)) collect(kDefaultSignature, model.signatures[kDefaultSignature]);
  for (auto& [key, signature] : model.signatures) {
    if (key != kDefaultSignature) collect(key, signature);
  }
  std::vector<std::string*> names = {&model.restore->op, &model.restore->path_tensor};
  for (std::string& name : model.init_ops) names.push_back(&name);
  for (Asset& asset : model.assets) names.push_back(&asset.tensor);
  for (std::string* name : names) {
    if (graph.Find(TensorName::Parse(*name).node)) others.push_back({name, TensorNamed(graph, *name)});
  }

  Namer namer(graph);
  for (Reference& input : inputs) input.tensor = namer.NameInput(input.tensor, input.signature, input.key, input.info);
  for (Reference& output : outputs)
    output.tensor = namer.NameOutput(output.tensor, output.signature, output.key, output.info);
  for (const auto* list : {&inputs, &outputs, &others}) {
    for (const Reference& reference : *list) *reference.name = Spell(reference.tensor);
  }
  graph.RepairColocation();
}

void CutAtSignatureInputs(Model& model) {
  Graph& graph = *model.graph;
  NodeMap<bool> computed;
  for (const Ends& ends : EndsOfSignatures(model)) {
    NodeMap<bool> fed;
    std::vector<Node*> fetched;
    for (const std::string& name : ends.inputs) fed[*TensorNamed(graph, name)] = true;
    for (const std::string& name : ends.outputs) fetched.push_back(TensorNamed(graph, name).node);
    NodeMap<bool> needed = Ancestors(fetched, [&](const Node& node) { return fed[node]; });
    for (const Node& node : graph) computed[node] |= needed[node] && !fed[node];
  }
  Rewriter rw(graph);
  for (auto& [key, signature] : model.signatures) {
    ForEachTensor(*signature.mutable_inputs(), [&](auto&, std::string& name, const TensorInfo* info) {
      Node& node = *TensorNamed(graph, name);
      if (computed[node] || IsAnyPlaceholder(node) || node.Is("Const")) return;
      CutAt(rw, node, std::nullopt, {info && info->has_tensor_shape() ? ShapeOf(info->tensor_shape()) : std::nullopt});
    });
  }
}

void FinishSignatures(Model& model) {
  Graph& graph = *model.graph;
  const Interface& interface = graph.interface();
  if (model.signatures.empty() || interface.inputs_are_required || interface.outputs_are_listed) {
    const std::string key = model.signatures.empty() ? kDefaultSignature : model.signatures.begin()->first;
    model.signatures = {{key, SignatureOfInterface(graph, model.assets)}};
    return;
  }
  for (auto& [key, signature] : model.signatures) {
    for (const auto& [frozen, value] : interface.frozen_inputs) {
      auto& inputs = *signature.mutable_inputs();
      for (auto input = inputs.begin(); input != inputs.end();) {
        const bool is_frozen = interface.CurrentName(Short(input->second.name())) == interface.CurrentName(frozen);
        input = is_frozen ? inputs.erase(input) : std::next(input);
      }
    }
    for (auto* tensors : {signature.mutable_inputs(), signature.mutable_outputs()}) {
      ForEachTensor(*tensors, [&](auto&, std::string& name, TensorInfo* info) {
        name = interface.CurrentName(name);
        if (info) info->set_dtype(OutputType(TensorNamed(graph, name)).value_or(info->dtype()));
      });
    }
  }
}

}  // namespace graph_transforms
