#include "cc/verify/examples.h"

#include <algorithm>

#include "cc/graph/proto.h"
#include "cc/passes/inlining.h"
#include "tensorflow/core/example/example.pb.h"

namespace graph_transforms {
namespace {

// For a feature, or a sequence, of any length.
constexpr int kFreeLength = 2;

// Where a parsing op has the keys, types and shapes of one group of features.
struct Group {
  std::string_view op;
  int slot;                    // The input that holds the keys, or the first of several.
  std::string_view keys_attr;  // For the op that has them in an attribute.
  std::string_view types_attr, shapes_attr;
  bool in_sequence = false;
};

constexpr Group kGroups[] = {
    {"ParseExample", 2, "", "sparse_types", ""},
    {"ParseExample", 2, "", "Tdense", "dense_shapes"},
    {"ParseExampleV2", 2, "", "sparse_types", ""},
    {"ParseExampleV2", 3, "", "Tdense", "dense_shapes"},
    {"ParseExampleV2", 4, "", "ragged_value_types", ""},
    {"ParseSingleExample", 0, "sparse_keys", "sparse_types", ""},
    {"ParseSingleExample", 0, "dense_keys", "Tdense", "dense_shapes"},
    {"ParseSequenceExampleV2", 2, "", "context_sparse_types", ""},
    {"ParseSequenceExampleV2", 3, "", "Tcontext_dense", "context_dense_shapes"},
    {"ParseSequenceExampleV2", 4, "", "context_ragged_value_types", ""},
    {"ParseSequenceExampleV2", 5, "", "feature_list_sparse_types", "", true},
    {"ParseSequenceExampleV2", 6, "", "feature_list_dense_types", "feature_list_dense_shapes", true},
    {"ParseSequenceExampleV2", 7, "", "feature_list_ragged_value_types", "", true},
};

bool ParsesExamples(const Node& node) {
  return std::any_of(std::begin(kGroups), std::end(kGroups), [&](const Group& group) { return node.Is(group.op); });
}

bool HasParser(const Graph& graph) {
  const std::vector<Node*> nodes = graph.Nodes();
  return std::any_of(nodes.begin(), nodes.end(), [](const Node* node) { return ParsesExamples(*node); });
}

std::optional<std::string> KeyOf(const Node& node, const Group& group, int index) {
  if (!group.keys_attr.empty()) {
    const auto& keys = node.attr(group.keys_attr).list().s();
    return index < keys.size() ? std::optional(keys[index]) : std::nullopt;
  }
  int slot = group.slot;
  // The oldest op has an input for each key, with the sparse ones first.
  if (node.Is("ParseExample")) {
    slot += std::exchange(index, 0) + (group.shapes_attr.empty() ? 0 : node.attr("sparse_types").list().type_size());
  }
  const std::optional<Tensor> keys = ConstantOf(node.input(slot));
  if (!keys || static_cast<size_t>(index) >= keys->strings().size()) return std::nullopt;
  return keys->strings()[index];
}

void AddFeatures(const Node& node, const Group& group, std::vector<Feature>& features) {
  const auto& types = node.attr(group.types_attr).list().type();
  const auto& shapes = node.attr(group.shapes_attr).list().shape();
  for (int i = 0; i < types.size(); ++i) {
    Dims dims = (i < shapes.size() ? ShapeOf(shapes[i]) : std::nullopt).value_or(Dims{-1});
    std::replace(dims.begin(), dims.end(), -1, kFreeLength);
    if (const std::optional<std::string> key = KeyOf(node, group, i))
      features.push_back({*key, static_cast<DataType>(types[i]), ElementCount(dims), group.in_sequence});
  }
}

tensorflow::Feature Encode(const Tensor& values) {
  tensorflow::Feature feature;
  for (double value : values.Floats()) feature.mutable_float_list()->add_value(value);
  for (int64_t value : values.Ints()) feature.mutable_int64_list()->add_value(value);
  for (const std::string& value : values.strings()) feature.mutable_bytes_list()->add_value(value);
  return feature;
}

}  // namespace

std::map<std::string, std::vector<Feature>> FeaturesOfInputs(const Graph& original) {
  const auto& functions = original.library().functions();
  const auto parses = [](const auto& function) { return HasParser(*function->body().graph); };
  if (!HasParser(original) && std::none_of(functions.begin(), functions.end(), parses)) return {};

  Graph graph = original;
  Rewriter rw(graph);
  InlineAllCalls(rw);
  std::map<std::string, std::vector<Feature>> features;
  for (const Node& node : graph) {
    if (!ParsesExamples(node)) continue;
    // The records may have been reshaped on their way.
    const Node* source = node.input(0).node;
    while (!source->fed() && !IsAnyPlaceholder(*source) && !IsMerge(*source) && source->input_count() > 0)
      source = source->input(0).node;
    for (const Group& group : kGroups) {
      if (node.Is(group.op)) AddFeatures(node, group, features[std::string(source->name())]);
    }
  }
  return features;
}

std::string EncodeExample(const std::vector<Feature>& features, absl::FunctionRef<Tensor(const Feature&)> values) {
  // Without feature lists, this has the encoding of a tf.Example.
  tensorflow::SequenceExample example;
  for (const Feature& feature : features) {
    if (!feature.in_sequence) {
      (*example.mutable_context()->mutable_feature())[feature.key] = Encode(values(feature));
      continue;
    }
    tensorflow::FeatureList& steps = (*example.mutable_feature_lists()->mutable_feature_list())[feature.key];
    while (steps.feature_size() < kFreeLength) *steps.add_feature() = Encode(values(feature));
  }
  return Serialize(example);
}

}  // namespace graph_transforms
