#include "cc/verify/calls.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "cc/rewrite/rewriter.h"
#include "cc/rewrite/shapes.h"

namespace graph_transforms {
namespace {

Graph& WithoutInterface(Graph& graph) {
  graph.interface().Clear();
  return graph;
}

class Describer {
 public:
  Describer(const Graph& reference, const Graph& result, const Model& model)
      : graph_(reference), shapes_(WithoutInterface(graph_)), result_(result), features_(FeaturesOfInputs(reference)) {
    for (const Asset& asset : model.assets) assets_.emplace(TensorName::Parse(asset.tensor).node);
    for (const auto& [name, value] : result.interface().frozen_inputs()) frozen_.emplace(ShortName(name), value);
  }

  Call Describe(const Ends& listed) {
    Call call;
    std::vector<Node*> pending;
    for (const std::string& name : listed.outputs) {
      Node* node = Find(name);
      (!node ? call.absent : OutputCount(*node) == 0 ? call.targets : call.outputs).push_back(ShortName(name));
      if (node) pending.push_back(node);
    }
    std::vector<std::string> names;
    for (const std::string& name : listed.inputs) names.push_back(ShortName(name));
    for (const auto& [name, value] : frozen_) {
      if (!std::count(names.begin(), names.end(), name)) names.push_back(name);
    }
    absl::flat_hash_set<const Node*> fed, needed;
    for (const std::string& name : names) fed.insert(Find(name));

    // A model may have thousands of signatures, so this looks only at the nodes of one.
    while (!pending.empty()) {
      const Node& node = *pending.back();
      pending.pop_back();
      if (!needed.insert(&node).second) continue;
      const bool uses_default = node.Is("PlaceholderWithDefault") && !result_.interface().inputs_are_required();
      if (fed.contains(&node) && !uses_default) continue;
      if (IsPlaceholder(node) && !assets_.contains(node.name())) names.emplace_back(node.name());
      for (const Output& edge : node.inputs()) pending.push_back(edge.node);
      for (const Output& edge : node.controls()) pending.push_back(edge.node);
    }
    for (const std::string& name : names) {
      if (!needed.contains(Find(name))) continue;
      call.inputs.push_back(SpecOf(name));
      call.feeds_inner_tensor |= !IsAnyPlaceholder(*Find(name));
    }
    return call;
  }

 private:
  Node* Find(std::string_view tensor) const { return graph_.Find(TensorName::Parse(tensor).node); }

  // What the first layer that reads a tensor tells of its shape.
  PartialShape ShapeThatLayerTakes(Output tensor, int depth = 0) {
    constexpr int kMostOpsBetween = 6;
    for (const Use& use : tensor->uses()) {
      Node& reader = *use.reader;
      if (use.port != tensor.port) continue;
      if (use.slot == 0 && reader.IsAnyOf({"Conv2D", "DepthwiseConv2dNative", "MatMul", "BatchMatMulV2"})) {
        const Dims weights = shapes_.Of(reader.input(1)).value_or(Dims());
        if (weights.size() == 2 && !reader.attr("transpose_a").b() && !reader.attr("adj_x").b())
          return Dims{-1, weights[reader.attr("transpose_b").b() || reader.attr("adj_y").b()]};
        if (weights.size() == 4 && reader.attr("data_format").s() == "NHWC") return Dims{-1, -1, -1, weights[2]};
      }
      // The other operand of arithmetic may be what gives the result its shape, as it does for a keep probability.
      const bool keeps_shape =
          reader.IsAnyOf({"Identity", "Cast"}) ||
          (reader.IsAnyOf({"Add", "AddV2", "Sub", "Mul", "RealDiv"}) && use.slot == 0 && ConstantOf(reader.input(1)));
      if (!keeps_shape || depth == kMostOpsBetween) continue;
      return ShapeThatLayerTakes(reader, depth + 1);
    }
    return std::nullopt;
  }

  InputSpec SpecOf(const std::string& name) {
    const Output tensor = graph_.GetTensor(name, "input");
    InputSpec input{name, OutputType(tensor).value_or(tensorflow::DT_FLOAT), shapes_.Of(tensor),
                    ConstantOf(tensor->Is("PlaceholderWithDefault") ? tensor->input(0) : tensor)};
    if (const auto frozen = frozen_.find(name); frozen != frozen_.end()) input.default_value = frozen->second;
    if (const auto found = features_.find(name); found != features_.end()) input.features = found->second;
    // The user may have pinned the shape.
    const Node* now = result_.Find(result_.interface().CurrentName(name));
    if (now && IsPlaceholder(*now) && now->FindAttr("shape")) {
      const PartialShape pinned = ShapeOf(now->attr("shape").shape());
      if (pinned && !pinned->empty()) input.shape = Refined(input.shape, pinned);
    }
    input.likely_shape = Refined(input.shape, ShapeThatLayerTakes(tensor));
    return input;
  }

  Graph graph_;
  Shapes shapes_;
  const Graph& result_;
  const std::map<std::string, std::vector<Feature>> features_;
  absl::flat_hash_set<std::string> assets_;
  std::map<std::string, Tensor> frozen_;
};

}  // namespace

Ends Call::ends() const {
  Ends ends{{}, outputs};
  for (const InputSpec& input : inputs) ends.inputs.push_back(input.name);
  return ends;
}

std::vector<Call> CallsOf(const Graph& reference, const Graph& result, Model& model) {
  const Interface& interface = result.interface();
  std::vector<Ends> all = EndsOfSignatures(model);
  if (all.empty() || interface.inputs_are_required() || interface.outputs_are_listed)
    all = {{interface.ListedNames(Interface::kInputs), interface.ListedNames(Interface::kOutputs)}};
  Describer describer(reference, result, model);
  std::vector<Call> calls;
  for (Ends& ends : all) {
    for (auto* names : {&ends.inputs, &ends.outputs}) {
      for (std::string& name : *names) name = &reference == &result ? interface.CurrentName(name) : name;
    }
    calls.push_back(describer.Describe(ends));
  }
  return calls;
}

std::map<std::string, Tensor> MatchToInputs(const std::map<std::string, Tensor>& arrays, const std::vector<Call>& calls,
                                            Model& model) {
  if (arrays.empty()) return {};
  std::map<std::string, const InputSpec*> inputs;
  for (const Call& call : calls) {
    for (const InputSpec& input : call.inputs) inputs[input.name] = &input;
  }
  std::map<std::string, std::set<std::string>> names_of_key;
  for (auto& [signature_key, signature] : model.signatures) {
    ForEachTensor(*signature.mutable_inputs(),
                  [&](const std::string& key, std::string& name, auto) { names_of_key[key].insert(ShortName(name)); });
  }
  if (inputs.size() == 1 && arrays.size() == 1) names_of_key["arr_0"].insert(inputs.begin()->first);

  std::map<std::string, Tensor> given;
  bool has_others = false;
  for (const auto& [key, array] : arrays) {
    // Signatures may share a key, and yet take different things under it.
    std::set<std::string>& names = names_of_key[key];
    names.insert(ShortName(key));
    std::optional<Error> misfit;
    const size_t before = given.size();
    for (const std::string& name : names) {
      try {
        if (inputs.count(name)) given.emplace(name, FitToInput(array, *inputs[name]));
      } catch (const Error& error) {
        misfit = error;
      }
    }
    if (given.size() == before && misfit) throw *misfit;
    has_others |= given.size() == before;
  }
  // Other arrays, such as labels, may share the file, but then it must be clear that none is a misspelt input.
  const auto is_covered = [&](const auto& input) { return given.count(input.first) || input.second->default_value; };
  if (has_others && (given.empty() || !std::all_of(inputs.begin(), inputs.end(), is_covered))) {
    const auto key = [](std::string* out, const auto& entry) { *out += entry.first; };
    throw Invalid("the file of inputs holds ", absl::StrJoin(arrays, ", ", key), ", but the inputs are ",
                  absl::StrJoin(inputs, ", ", key));
  }
  return given;
}

Call Merged(absl::Span<const Call> calls) {
  Call all;
  absl::flat_hash_set<std::string_view> fed, fetched;
  for (const Call& call : calls) {
    for (const InputSpec& input : call.inputs) {
      if (fed.insert(input.name).second) all.inputs.push_back(input);
    }
    for (const std::string& name : call.outputs) {
      if (fetched.insert(name).second) all.outputs.push_back(name);
    }
    all.targets.insert(all.targets.end(), call.targets.begin(), call.targets.end());
    all.feeds_inner_tensor |= call.feeds_inner_tensor;
  }
  return all;
}

}  // namespace graph_transforms
