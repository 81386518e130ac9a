#include "cc/freeze/key_names.h"

#include <set>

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

}  // namespace

void NameNodesAfterKeys(Model& model) {
  Graph& graph = *model.graph;
  ShareInputsOfOneKey(model);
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
        list->push_back({&name, SignatureTensor(graph, name), signature_key, key, info});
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
    if (graph.Find(TensorName::Parse(*name).node)) others.push_back({name, SignatureTensor(graph, *name)});
  }

  Namer namer(graph);
  for (Reference& input : inputs) input.tensor = namer.NameInput(input.tensor, input.signature, input.key, input.info);
  for (Reference& output : outputs)
    output.tensor = namer.NameOutput(output.tensor, output.signature, output.key, output.info);
  for (const auto* list : {&inputs, &outputs, &others}) {
    for (const Reference& reference : *list) *reference.name = SignatureSpelling(reference.tensor);
  }
  graph.RepairColocation();
}

}  // namespace graph_transforms
