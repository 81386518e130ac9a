#include "cc/io/weight_variables.h"

#include <algorithm>

#include "cc/graph/proto.h"
#include "cc/rewrite/rewriter.h"
#include "tensorflow/core/framework/variable.pb.h"

namespace graph_transforms {
namespace {

// A variable costs a loader about as much time and memory as this many bytes of constant.
constexpr size_t kSmallestVariableBytes = 16 << 10;
// Below this, restoring costs more than it saves, and kernels may keep a constant filter in the layout that they like.
constexpr size_t kSmallestTotalBytes = 1 << 20;
// The graph must stay well below 2 GiB.
constexpr size_t kMostEncodedBytes = 512 << 20;

std::string TensorOf(const Node& node) { return absl::StrCat(node.name(), ":0"); }

Node& AddStrings(Graph& graph, std::string_view name, Dims dims, std::vector<std::string> strings) {
  Node& node = graph.Add(name, "Const");
  node.SetValue(Tensor(std::move(dims), std::move(strings)));
  return node;
}

// TensorFlow decodes a constant once, in the first call, but a variable on every call.
bool IsDecodedWhole(const Node& constant) {
  return std::any_of(constant.uses().begin(), constant.uses().end(), [&](const Use& use) {
    const Node& reader = *use.reader;
    const bool widens =
        reader.Is("Cast") && ElementSize(reader.attr("DstT").type()) > ElementSize(reader.attr("SrcT").type());
    return !use.is_control() && (reader.Is("Dequantize") || widens) && (reader.listed() || reader.HasDataReaders());
  });
}

std::vector<std::pair<Node*, Tensor>> LargeWeights(Rewriter& rw) {
  std::vector<std::pair<Node*, Tensor>> weights;
  size_t bytes = 0, encoded_bytes = 0;
  for (Node& node : rw.graph()) {
    if (!node.Is("Const") || node.fed() || node.stored_bytes() < kSmallestVariableBytes) continue;
    // A handle made outside a v1 loop cannot be read inside it.
    if (ElementSize(node.attr("dtype").type()) == 0 || rw.conditions().IsConditional(node)) continue;
    if (IsDecodedWhole(node) && (encoded_bytes += node.stored_bytes()) <= kMostEncodedBytes) continue;
    if (const std::optional<Tensor> value = node.value())
      bytes += weights.emplace_back(&node, *value).second.byte_size();
  }
  if (bytes < kSmallestTotalBytes) weights.clear();
  return weights;
}

}  // namespace

std::pair<Node&, Node&> AddSaver(Graph& graph, tensorflow::MetaGraphDef& meta) {
  Node& path = AddStrings(graph, "save/path", {}, {"model"});
  Node& restore_all = graph.Add("save/restore_all", "NoOp");
  tensorflow::SaverDef& saver = *meta.mutable_saver_def();
  saver.set_filename_tensor_name(TensorOf(path));
  saver.set_save_tensor_name(TensorOf(path));
  saver.set_restore_op_name(std::string(restore_all.name()));
  saver.set_version(tensorflow::SaverDef::V2);
  return {path, restore_all};
}

std::vector<WeightVariable> MoveWeightsToVariables(Graph& graph, tensorflow::MetaGraphDef& meta) {
  Rewriter rw(graph);
  const std::vector<std::pair<Node*, Tensor>> weights = LargeWeights(rw);
  if (weights.empty()) return {};

  const auto [path, restore_all] = AddSaver(graph, meta);
  Node& restore = graph.Add("save/restore", "RestoreV2");
  std::vector<WeightVariable> variables;
  std::vector<std::string> keys;
  std::vector<DataType> dtypes;
  for (const auto& [node, value] : weights) {
    Node& handle = rw.AddNode(*node, absl::StrCat(node->name(), "/variable"), "VarHandleOp", {});
    handle.SetType("dtype", value.dtype()).SetShape("shape", value.dims()).SetString("shared_name", handle.name());
    rw.Become(*node, "ReadVariableOp", {handle}).SetType("dtype", value.dtype());
    Node& assign = graph.Add(absl::StrCat(handle.name(), "/assign"), "AssignVariableOp");
    assign.SetType("dtype", value.dtype()).SetInputs({handle, Output(restore, keys.size())});
    restore_all.AddControl(assign);

    tensorflow::VariableDef def;
    def.set_variable_name(TensorOf(handle));
    def.set_initializer_name(std::string(assign.name()));
    def.set_snapshot_name(TensorOf(*node));
    def.set_is_resource(true);
    (*meta.mutable_collection_def())["variables"].mutable_bytes_list()->add_value(Serialize(def));
    // tf.saved_model.load insists on this ending.
    keys.push_back(absl::StrCat(handle.name(), "/.ATTRIBUTES/VARIABLE_VALUE"));
    dtypes.push_back(value.dtype());
    variables.push_back({&handle, keys.back(), value});
  }
  const Dims count = {static_cast<int64_t>(keys.size())};
  restore.SetTypes("dtypes", dtypes)
      .SetInputs({path, AddStrings(graph, "save/keys", count, keys),
                  AddStrings(graph, "save/slices", count, std::vector<std::string>(keys.size()))});
  return variables;
}

}  // namespace graph_transforms
