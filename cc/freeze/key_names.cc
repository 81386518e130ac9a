#include "cc/freeze/key_names.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "cc/freeze/signatures.h"
#include "cc/rewrite/rewriter.h"

namespace graph_transforms {
namespace {

using tensorflow::SignatureDef;
using tensorflow::TensorInfo;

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

// Keras and others export one function under several signatures. With their inputs shared, all that follows is too.
void ShareInputsOfOneKey(Model& model) {
  std::map<Node*, std::set<std::string>> keys_of;
  std::vector<std::pair<std::string, std::string*>> inputs;
  for (auto& [signature_key, signature] : model.signatures) {
    ForEachTensor(*signature.mutable_inputs(), [&](const std::string& key, std::string& name, auto) {
      keys_of[SignatureTensor(*model.graph, name).node].insert(key);
      inputs.emplace_back(key, &name);
    });
  }
  std::map<std::string, Node*> first_of_key;
  for (const auto& [key, name] : inputs) {
    Node& node = *SignatureTensor(*model.graph, *name);
    if (!IsPlaceholder(node) || keys_of[&node].size() > 1) continue;
    Node& first = *first_of_key.emplace(key, &node).first->second;
    const auto shape_of = [](const Node& input) { return ShapeOf(input.attr("shape").shape()); };
    if (&first == &node || OutputType(first) != OutputType(node) || shape_of(first) != shape_of(node)) continue;
    node.MoveReaders([&](int) { return Output(first); });
    node.MoveControlReaders(first);
    // The input may be an output too.
    const std::string old_name = *name;
    for (auto& [signature_key, signature] : model.signatures) {
      ForEachTensor(*signature.mutable_outputs(), [&](auto&, std::string& output, auto) {
        if (ShortName(output) == ShortName(old_name)) output = SignatureSpelling(first);
      });
    }
    *name = SignatureSpelling(first);
  }
}

// A name that the model or the request holds. Names change on the way, so each is looked up first and spelt again at
// the end.
struct Reference {
  std::string* name;
  Output tensor;
  std::string signature = {}, key = {};
  const TensorInfo* info = nullptr;
};
using References = std::vector<Reference>;

void AddIfPresent(References& references, const Graph& graph, std::string& name) {
  if (graph.Find(TensorName::Parse(name).node)) references.push_back({&name, SignatureTensor(graph, name)});
}

// `others` only follow their tensors.
void NameAll(Model& model, Namer& namer, References& inputs, References& outputs, References others) {
  Graph& graph = *model.graph;
  if (model.restore) {
    AddIfPresent(others, graph, model.restore->op);
    AddIfPresent(others, graph, model.restore->path_tensor);
  }
  for (std::string& name : model.init_ops) AddIfPresent(others, graph, name);
  for (Asset& asset : model.assets) AddIfPresent(others, graph, asset.tensor);

  for (Reference& input : inputs) input.tensor = namer.NameInput(input.tensor, input.signature, input.key, input.info);
  for (Reference& output : outputs)
    output.tensor = namer.NameOutput(output.tensor, output.signature, output.key, output.info);
  for (const References* list : {&inputs, &outputs, &others}) {
    for (const Reference& reference : *list) *reference.name = SignatureSpelling(reference.tensor);
  }
  graph.RepairColocation();
}

}  // namespace

void NameNodesAfterKeys(Model& model) {
  Graph& graph = *model.graph;
  ShareInputsOfOneKey(model);
  References inputs, outputs;
  const auto collect = [&](const std::string& signature_key, SignatureDef& signature) {
    for (auto [tensors, list] :
         {std::pair(signature.mutable_inputs(), &inputs), {signature.mutable_outputs(), &outputs}}) {
      ForEachTensor(*tensors, [&, list = list](const std::string& key, std::string& name, TensorInfo* info) {
        list->push_back({&name, SignatureTensor(graph, name), signature_key, key, info});
      });
    }
  };
  if (model.signatures.count(kDefaultSignature)) collect(kDefaultSignature, model.signatures[kDefaultSignature]);
  for (auto& [key, signature] : model.signatures) {
    if (key != kDefaultSignature) collect(key, signature);
  }
  Namer namer(graph);
  NameAll(model, namer, inputs, outputs, {});
}

std::string_view WithoutKey(std::string_view listed) {
  return absl::StripAsciiWhitespace(listed.substr(listed.find('=') + 1));
}

void NameListedTensors(Model& model, std::vector<std::string>& inputs, std::vector<std::string>& outputs) {
  Graph& graph = *model.graph;
  References keyed_inputs, keyed_outputs, others;
  const auto collect = [&](std::vector<std::string>& names, References& keyed, std::string_view role) {
    for (std::string& name : names) {
      if (!absl::StrContains(name, '=')) continue;
      const std::string key(absl::StripAsciiWhitespace(name.substr(0, name.find('='))));
      if (!IsLegalNodeName(key))
        throw Invalid("the key in ", role, " '", name, "' must be made of letters, digits and ._/-");
      const Output tensor = graph.GetTensor(WithoutKey(name), role);
      if (tensor.port >= OutputCount(*tensor).value_or(tensor.port + 1)) {
        throw Invalid("the ", role, " '", name, "' does not exist: '", tensor->name(), "' has no such output");
      }
      keyed.push_back({&name, tensor, "listed", key});
    }
  };
  collect(inputs, keyed_inputs, "input");
  collect(outputs, keyed_outputs, "output");
  if (keyed_inputs.empty() && keyed_outputs.empty()) return;

  // A key must not take the name of another input or output.
  NodeMap<bool> renamed;
  for (const Reference& input : keyed_inputs) renamed[*input.tensor] = true;
  Namer namer(graph);
  for (std::vector<std::string>* names : {&inputs, &outputs}) {
    for (std::string& name : *names) AddIfPresent(others, graph, name);
  }
  for (const Reference& plain : others) {
    if (!renamed[*plain.tensor]) namer.Reserve(*plain.tensor);
  }
  for (const Node& node : graph) {
    if (IsAnyPlaceholder(node) && !renamed[node]) namer.Reserve(node);
  }
  for (auto& [signature_key, signature] : model.signatures) {
    for (const Reference& input : keyed_inputs) RenameInputKey(signature, SignatureSpelling(input.tensor), input.key);
    for (auto* tensors : {signature.mutable_inputs(), signature.mutable_outputs()}) {
      ForEachTensor(*tensors, [&](auto&, std::string& name, auto) { AddIfPresent(others, graph, name); });
    }
  }
  NameAll(model, namer, keyed_inputs, keyed_outputs, others);
  for (const References* keyed : {&keyed_inputs, &keyed_outputs}) {
    for (const Reference& each : *keyed) {
      if (each.tensor->name() == each.key) continue;
      throw Invalid("the key '", each.key, "' clashes with another input or output; give each its own");
    }
  }
  for (std::vector<std::string>* names : {&inputs, &outputs}) {
    for (std::string& name : *names) name = ShortName(name);
  }
}

}  // namespace graph_transforms
