#include "cc/freeze/signatures.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "cc/freeze/input_shapes.h"
#include "cc/graph/order.h"
#include "cc/passes/prune.h"
#include "cc/rewrite/shapes.h"

namespace graph_transforms {
namespace {

using tensorflow::SignatureDef;
using tensorflow::TensorInfo;
using TensorMap = google::protobuf::Map<std::string, TensorInfo>;

// Where the listed tensors are those of an entry of the old signature, that entry stands, under its own key.
// Returns whether that covers them all.
bool KeepOldEntries(TensorMap& old, TensorMap& listed) {
  TensorMap kept;
  for (auto& [key, info] : old) {
    TensorMap entry;
    entry[key] = info;
    std::vector<std::string> parts;
    ForEachTensor(entry, [&](auto&, std::string& name, auto) { parts.push_back(ShortName(name)); });
    if (!std::all_of(parts.begin(), parts.end(), [&](const std::string& part) { return listed.contains(part); }))
      continue;
    for (const std::string& part : parts) listed.erase(part);
    kept[key] = entry[key];
  }
  const bool covered = listed.empty();
  listed.insert(kept.begin(), kept.end());
  return covered;
}

void Describe(TensorInfo& info, Output tensor, Shapes& shapes) {
  const std::optional<DataType> dtype = OutputType(tensor);
  if (!dtype)
    throw Invalid("the type of '", SignatureSpelling(tensor), "' is unknown; load its op with --load_library");
  info.set_name(SignatureSpelling(tensor));
  info.set_dtype(*dtype);
  SetShape(*info.mutable_tensor_shape(), shapes.Of(tensor));
}

SignatureDef SignatureOfInterface(const Model& model, Remarks& remarks) {
  Graph& graph = *model.graph;
  Interface& interface = graph.interface();
  SignatureDef signature;
  signature.set_method_name(kPredictMethod);
  Shapes shapes(graph);
  std::vector<Node*> fetched;
  for (const std::string& name : interface.Names(Interface::kOutputs)) {
    const Output tensor = SignatureTensor(graph, name);
    fetched.push_back(tensor.node);
    if (OutputCount(*tensor) == 0) {
      interface.Add(Interface::kInitializers, name);
    } else {
      Describe((*signature.mutable_outputs())[ShortName(name)], tensor, shapes);
    }
  }
  std::set<std::string> inputs;
  for (const std::string& name : interface.Names(Interface::kInputs)) {
    if (interface.inputs_are_required() || !model.signatures.empty()) inputs.insert(ShortName(name));
  }
  NodeMap<bool> needed = Ancestors(fetched, [](const Node& node) { return node.roles().must_be_fed; });
  for (const Node& node : graph) {
    if (needed[node] && IsPlaceholder(node)) inputs.emplace(node.name());
    if (needed[node] && node.fed() && node.Is("PlaceholderWithDefault") && !inputs.count(std::string(node.name())) &&
        model.assets.empty()) {
      remarks.notes.push_back(absl::StrCat(
          "'", node.name(),
          "' is left out of the signature, so that it keeps its default; to feed it instead, list it in --inputs"));
    }
  }
  for (const Asset& asset : model.assets) inputs.erase(ShortName(asset.tensor));
  for (const std::string& name : inputs)
    Describe((*signature.mutable_inputs())[name], SignatureTensor(graph, name), shapes);
  return signature;
}

template <typename Map>
void MoveEntries(Map& map, const std::map<std::string, std::string>& new_keys) {
  Map moved;
  for (const auto& [key, value] : map) {
    const std::string& new_key = new_keys.count(key) ? new_keys.at(key) : key;
    if (!moved.insert({new_key, value}).second)
      throw Invalid("two tensors of a signature would have the key '", new_key, "'");
  }
  map.swap(moved);
}

// Gives the tensors their present names and types. Returns the new key of each that was renamed.
std::map<std::string, std::string> FollowTensors(const Graph& graph, TensorMap& tensors) {
  std::map<std::string, std::string> new_keys;
  ForEachTensor(tensors, [&](const std::string& key, std::string& name, TensorInfo* info) {
    const std::string current = graph.interface().CurrentName(name);
    if (current != name && tensors.contains(key)) new_keys[key] = TensorName::Parse(current).node;
    name = current;
    if (!info || !graph.Find(TensorName::Parse(name).node)) return;
    info->set_dtype(OutputType(SignatureTensor(graph, name)).value_or(info->dtype()));
  });
  MoveEntries(tensors, new_keys);
  return new_keys;
}

// Adds what `shape_of` knows to the shapes of the tensors. Returns whether any changed.
bool RefineShapes(const Graph& graph, TensorMap& tensors, absl::FunctionRef<PartialShape(Output)> shape_of) {
  bool changed = false;
  ForEachTensor(tensors, [&](auto&, std::string& name, TensorInfo* info) {
    const PartialShape known = info ? shape_of(SignatureTensor(graph, name)) : std::nullopt;
    if (!known) return;
    const PartialShape stated = info->has_tensor_shape() ? ShapeOf(info->tensor_shape()) : std::nullopt;
    const Dims both = MergeShapes(stated, *known).value_or(*known);
    if (stated == both) return;
    SetShape(*info->mutable_tensor_shape(), both);
    changed = true;
  });
  return changed;
}

template <typename Map, typename Unwanted>
void EraseIf(Map& map, Unwanted unwanted) {
  for (auto entry = map.begin(); entry != map.end();) entry = unwanted(*entry) ? map.erase(entry) : std::next(entry);
}

// Leaves a signature the tensors that the user listed, under the keys that it had for them.
void Narrow(SignatureDef& signature, SignatureDef listed) {
  const bool same_inputs = KeepOldEntries(*signature.mutable_inputs(), *listed.mutable_inputs());
  const bool same_outputs = KeepOldEntries(*signature.mutable_outputs(), *listed.mutable_outputs());
  if (same_inputs && same_outputs) listed.set_method_name(signature.method_name());
  *listed.mutable_defaults() = signature.defaults();
  signature = listed;
}

}  // namespace

Output SignatureTensor(const Graph& graph, std::string_view name) {
  return graph.GetTensor(name, "signature's tensor");
}

std::string SignatureSpelling(Output output) {
  return OutputCount(*output) == 0 ? std::string(output->name()) : absl::StrCat(output->name(), ":", output.port);
}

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

void RenameInputKey(SignatureDef& signature, const std::string& tensor, const std::string& key) {
  std::map<std::string, std::string> new_keys;
  for (const auto& [old_key, info] : signature.inputs()) {
    if (info.name() == tensor) new_keys[old_key] = key;
  }
  MoveEntries(*signature.mutable_inputs(), new_keys);
  MoveEntries(*signature.mutable_defaults(), new_keys);
}

std::vector<Ends> EndsOfSignatures(Model& model) {
  std::vector<Ends> all;
  for (auto& [key, signature] : model.signatures) {
    Ends& ends = all.emplace_back();
    ForEachTensor(*signature.mutable_inputs(),
                  [&](auto&, std::string& name, auto) { ends.inputs.push_back(ShortName(name)); });
    ForEachTensor(*signature.mutable_outputs(),
                  [&](auto&, std::string& name, auto) { ends.outputs.push_back(ShortName(name)); });
  }
  return all;
}

void CutAtSignatureInputs(Model& model) {
  Graph& graph = *model.graph;
  NodeMap<bool> computed;
  for (const Ends& ends : EndsOfSignatures(model)) {
    NodeMap<bool> fed;
    std::vector<Node*> fetched;
    for (const std::string& name : ends.inputs) fed[*SignatureTensor(graph, name)] = true;
    for (const std::string& name : ends.outputs) fetched.push_back(SignatureTensor(graph, name).node);
    NodeMap<bool> needed = Ancestors(fetched, [&](const Node& node) { return fed[node]; });
    for (const Node& node : graph) computed[node] |= needed[node] && !fed[node];
  }
  Rewriter rw(graph);
  for (auto& [key, signature] : model.signatures) {
    ForEachTensor(*signature.mutable_inputs(), [&](auto&, std::string& name, const TensorInfo* info) {
      Node& node = *SignatureTensor(graph, name);
      if (computed[node] || IsAnyPlaceholder(node) || node.Is("Const")) return;
      CutAt(rw, node, std::nullopt, {info && info->has_tensor_shape() ? ShapeOf(info->tensor_shape()) : std::nullopt});
    });
  }
}

void FinishSignatures(Model& model, Remarks& remarks) {
  Graph& graph = *model.graph;
  const Interface& interface = graph.interface();
  if (model.signatures.empty()) {
    SignatureDef listed = SignatureOfInterface(model, remarks);
    model.signatures[kDefaultSignature] = std::move(listed);
    return;
  }
  std::set<std::string> frozen;
  for (const auto& [name, value] : interface.frozen_inputs()) frozen.insert(name);
  Shapes shapes(graph);
  for (auto& [key, signature] : model.signatures) {
    EraseIf(*signature.mutable_inputs(),
            [&](const auto& input) { return frozen.count(ShortName(input.second.name())); });
    MoveEntries(*signature.mutable_defaults(), FollowTensors(graph, *signature.mutable_inputs()));
    FollowTensors(graph, *signature.mutable_outputs());
    if (interface.inputs_are_required() || interface.outputs_are_listed)
      Narrow(signature, SignatureOfInterface(model, remarks));
    const TensorMap& inputs = signature.inputs();
    EraseIf(*signature.mutable_defaults(), [&](const auto& entry) { return !inputs.contains(entry.first); });

    const auto declared = [](Output input) { return IsAnyPlaceholder(*input) ? DeclaredShape(*input) : std::nullopt; };
    if (RefineShapes(graph, *signature.mutable_inputs(), declared)) {
      RefineShapes(graph, *signature.mutable_outputs(), [&](Output output) { return shapes.Of(output); });
    }
  }
}

}  // namespace graph_transforms
