#include "cc/io/write_model.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "cc/graph/order.h"
#include "cc/graph/proto.h"
#include "cc/graph/writer.h"
#include "cc/io/checkpoint.h"
#include "cc/io/destination.h"
#include "cc/io/extra_assets.h"
#include "cc/passes/provenance.h"
#include "cc/rewrite/rewriter.h"
#include "google/protobuf/text_format.h"
#include "tensorflow/cc/saved_model/fingerprinting.h"
#include "tensorflow/core/framework/variable.pb.h"
#include "tensorflow/core/protobuf/saved_model.pb.h"

namespace graph_transforms {
namespace {

namespace fs = std::filesystem;
namespace tf = tensorflow;

// Loaders add to the graph, and must then still be able to serialise it.
constexpr size_t kLargestInlineGraph = wire::kLargestMessage - (64 << 20);
constexpr size_t kSmallestVariableBytes = 16 << 10;

std::string TensorOf(const Node& node) { return absl::StrCat(node.name(), ":0"); }

Node& AddStrings(Graph& graph, std::string_view name, Dims dims, std::vector<std::string> strings) {
  Node& node = graph.Add(name, "Const");
  node.SetValue(Tensor(std::move(dims), std::move(strings)));
  return node;
}

// Makes each large constant a variable that a saver restores, and returns their values by checkpoint key.
std::vector<std::pair<std::string, Tensor>> MoveWeightsToVariables(Graph& graph, tf::MetaGraphDef& meta) {
  Rewriter rw(graph);
  std::vector<std::pair<std::string, Tensor>> values;
  Node& path = AddStrings(graph, "save/path", {}, {"model"});
  Node& restore_all = graph.Add("save/restore_all", "NoOp");
  rw.Apply({"Const"}, [&](Node& node) {
    const std::optional<Tensor> value = node.content().size() >= kSmallestVariableBytes ? node.value() : std::nullopt;
    if (!value || rw.conditions().IsConditional(node)) return;
    const DataType dtype = value->dtype();
    Node& handle = rw.AddNode(node, absl::StrCat(node.name(), "/variable"), "VarHandleOp", {});
    const std::string key(handle.name());
    handle.SetType("dtype", dtype).SetShape("shape", value->dims()).SetString("shared_name", key);
    rw.Become(node, "ReadVariableOp", {handle}).SetType("dtype", dtype);

    Node& names = AddStrings(graph, key + "/key", {1}, {key});
    Node& slices = AddStrings(graph, key + "/slice", {1}, {""});
    Node& restore = graph.Add(key + "/restore", "RestoreV2").SetTypes("dtypes", {dtype});
    restore.SetInputs({path, names, slices});
    Node& assign = graph.Add(key + "/assign", "AssignVariableOp").SetType("dtype", dtype);
    assign.SetInputs({handle, restore});
    restore_all.AddControl(assign);

    tf::VariableDef variable;
    variable.set_variable_name(TensorOf(handle));
    variable.set_initializer_name(std::string(assign.name()));
    variable.set_snapshot_name(TensorOf(node));
    variable.set_is_resource(true);
    (*meta.mutable_collection_def())["variables"].mutable_bytes_list()->add_value(Serialize(variable));
    values.emplace_back(key, *value);
  });
  tf::SaverDef& saver = *meta.mutable_saver_def();
  saver.set_filename_tensor_name(TensorOf(path));
  saver.set_save_tensor_name(TensorOf(path));
  saver.set_restore_op_name(std::string(restore_all.name()));
  saver.set_version(tf::SaverDef::V2);
  return values;
}

tf::MetaGraphDef Describe(const Model& model, Graph& graph) {
  tf::MetaGraphDef meta;
  for (const std::string& tag : model.tags) meta.mutable_meta_info_def()->add_tags(tag);
  if (model.tags.empty()) meta.mutable_meta_info_def()->add_tags(kServeTag);
  meta.mutable_signature_def()->insert(model.signatures.begin(), model.signatures.end());
  for (const Asset& asset : model.assets) {
    tf::AssetFileDef& def = *meta.add_asset_file_def();
    def.mutable_tensor_info()->set_name(graph.interface().CurrentName(asset.tensor));
    def.set_filename(asset.name);
  }
  if (const std::vector<Node*> initializers = graph.interface().Nodes(Interface::kInitializers);
      !initializers.empty()) {
    Node* main_op = initializers.front();
    if (initializers.size() > 1) {
      main_op = &graph.Add("init", "NoOp");
      for (Node* initializer : initializers) main_op->AddControl(*initializer);
    }
    (*meta.mutable_collection_def())[kMainOpCollection].mutable_node_list()->add_value(std::string(main_op->name()));
  }
  return meta;
}

Rope EncodeSavedModel(const tf::MetaGraphDef& meta, const Rope& graph) {
  std::string meta_fields = Serialize(meta), start;
  wire::AppendHeader(meta_fields, tf::MetaGraphDef::kGraphDefFieldNumber, graph.size());
  wire::AppendNumber(start, tf::SavedModel::kSavedModelSchemaVersionFieldNumber, 1);
  wire::AppendHeader(start, tf::SavedModel::kMetaGraphsFieldNumber, meta_fields.size() + graph.size());
  Rope out;
  out.Append(start);
  out.Append(meta_fields);
  out.Append(graph);
  if (out.size() > wire::kLargestMessage) {
    throw Invalid(
        "the graph takes over 2 GiB even without the constants that can go to variables/, which excludes "
        "those inside loops, branches and functions");
  }
  return out;
}

// The loader feeds each asset's path, so the one that the graph was built with would only tell where that was.
void ForgetOldAssetPaths(const Model& model, Graph& graph) {
  if (model.assets.empty()) return;
  DropPathsFromTableNames(graph);
  // Signatures are run without those feeds.
  NodeMap<bool> in_use = Ancestors(graph.interface().Nodes(Interface::kOutputs), [](const Node&) { return false; });
  for (const Asset& asset : model.assets) {
    Node* path = graph.GetTensor(graph.interface().CurrentName(asset.tensor), "asset").node;
    if (path->Is("PlaceholderWithDefault")) path = OriginOf(path->input(0)).node;
    if (path->Is("Const") && !in_use[*path]) path->SetValue(Tensor({}, {asset.name}));
  }
}

void WriteFingerprint(const Path& folder) {
  constexpr int kRandomIdField = 7;  // Left out, so that equal models are equal files.
  const auto fingerprint = tf::saved_model::fingerprinting::CreateFingerprintDef(folder.native());
  ThrowIfError(fingerprint.status(), "cannot make its fingerprint");
  WritePart(folder / "fingerprint.pb",
            [&](Rope& out) { out.Append(wire::Without(Serialize(*fingerprint), kRandomIdField)); });
}

size_t RefuseIfTooLarge(size_t size) {
  if (size <= wire::kLargestMessage) return size;
  throw Invalid(
      absl::StrFormat("the result takes %.2f GiB, and a GraphDef cannot hold more than 2 GiB. Use "
                      "--output_format=saved_model, which keeps large tensors in variables/",
                      size / double{1 << 30}));
}

}  // namespace

size_t CheckGraphDefSize(const Graph& graph) { return RefuseIfTooLarge(EncodedSize(graph)); }

Rope EncodeGraphDef(const Graph& graph) {
  Rope encoded = WriteGraph(graph);
  RefuseIfTooLarge(encoded.size());
  return encoded;
}

size_t WriteGraphDef(const Graph& graph, const Path& path, bool as_text, Remarks& remarks) {
  if (!as_text) {
    const size_t size = CheckGraphDefSize(graph);
    WriteFile(path, [&](Rope& out) { WriteGraph(graph, out); });
    return size;
  }
  auto graph_def = Parse<tf::GraphDef>(EncodeGraphDef(graph).ToString());
  const size_t whole_size = graph_def.ByteSizeLong();
  graph_def.DiscardUnknownFields();  // The text format cannot read them back.
  if (graph_def.ByteSizeLong() < whole_size) {
    remarks.warnings.push_back(absl::StrCat("'", path.native(), "' lacks fields that this release of TensorFlow does ",
                                            "not know, as text cannot hold them; a binary GraphDef keeps them"));
  }
  std::string text;
  google::protobuf::TextFormat::PrintToString(graph_def, &text);
  WriteFile(path, [&](Rope& out) { out.Append(Blob::View(text)); });
  return text.size();
}

size_t WriteSavedModel(const Model& model, const Path& folder, Remarks& remarks) try {
  Graph graph = *model.graph;
  ForgetOldAssetPaths(model, graph);
  tf::MetaGraphDef meta = Describe(model, graph);
  std::vector<std::pair<std::string, Tensor>> variables;
  if (EncodedSize(graph) > kLargestInlineGraph) variables = MoveWeightsToVariables(graph, meta);
  const Rope encoded = EncodeSavedModel(meta, WriteGraph(graph));

  Staged staged(folder);
  fs::create_directories(staged.path() / "variables");
  WritePart(staged.path() / "saved_model.pb", [&](Rope& out) { out.Append(encoded); });
  if (!variables.empty()) WriteCheckpoint(staged.path() / "variables" / "variables", variables);
  for (const Asset& asset : model.assets)
    WritePart(staged.path() / "assets" / asset.name, [&](Rope& out) { out.Append(ReadFile(model.PathOf(asset))); });
  CopyExtraAssets(model, staged.path(), remarks);
  WriteFingerprint(staged.path());
  size_t bytes = 0;
  for (const Path& file : fs::recursive_directory_iterator(staged.path()))
    bytes += IsFile(file) ? fs::file_size(file) : 0;
  ReplaceSavedModel(staged, folder);
  return bytes;
} catch (const Error& error) {
  throw error.Within(absl::StrCat("cannot save '", folder.native(), "'"));
}

}  // namespace graph_transforms
