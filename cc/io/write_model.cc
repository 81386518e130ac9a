#include "cc/io/write_model.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "cc/graph/proto.h"
#include "cc/graph/writer.h"
#include "cc/io/checkpoint.h"
#include "cc/rewrite/rewriter.h"
#include "google/protobuf/text_format.h"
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
    variable.set_initializer_name(assign.name());
    variable.set_snapshot_name(TensorOf(node));
    variable.set_is_resource(true);
    (*meta.mutable_collection_def())["variables"].mutable_bytes_list()->add_value(Serialize(variable));
    values.emplace_back(key, *value);
  });
  tf::SaverDef& saver = *meta.mutable_saver_def();
  saver.set_filename_tensor_name(TensorOf(path));
  saver.set_save_tensor_name(TensorOf(path));
  saver.set_restore_op_name(restore_all.name());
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
    (*meta.mutable_collection_def())[kMainOpCollection].mutable_node_list()->add_value(main_op->name());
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

void Copy(const Path& from, const Path& to) {
  const Blob contents = ReadFile(from);
  WriteFile(to, [&](Rope& out) { out.Append(contents); });
}

// TensorFlow Serving keeps its warm-up requests in assets.extra.
void CopyExtraAssets(const Path& from, const Path& to) {
  if (!IsFolder(from) || fs::is_symlink(from)) return;
  fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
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

size_t WriteGraphDef(const Graph& graph, const Path& path, bool as_text) {
  if (!as_text) {
    const size_t size = CheckGraphDefSize(graph);
    WriteFile(path, [&](Rope& out) { WriteGraph(graph, out); });
    return size;
  }
  google::protobuf::TextFormat::Printer printer;
  printer.SetHideUnknownFields(true);  // The text format cannot read them back.
  std::string text;
  printer.PrintToString(Parse<tf::GraphDef>(EncodeGraphDef(graph).ToString()), &text);
  WriteFile(path, [&](Rope& out) { out.Append(Blob::View(text)); });
  return text.size();
}

void CheckSavedModelDestination(const Path& folder) {
  constexpr std::string_view kParts[] = {"saved_model.pb", "saved_model.pbtxt", "variables",         "assets",
                                         "assets.extra",   "fingerprint.pb",    "keras_metadata.pb", "debug"};
  std::error_code ignored;
  if (!fs::exists(folder, ignored)) return;
  if (!IsFolder(folder))
    throw Invalid("'", folder.native(), "' is a file, but a SavedModel is a folder; choose another name");
  const bool is_model = IsFile(folder / kParts[0]) || IsFile(folder / kParts[1]);
  for (const Path& entry : fs::directory_iterator(folder)) {
    if (is_model && std::count(std::begin(kParts), std::end(kParts), entry.filename().native()) > 0) continue;
    throw Invalid("writing a SavedModel to '", folder.native(), "' would delete '", entry.filename().native(),
                  "' in it; choose a new or empty folder");
  }
}

size_t WriteSavedModel(const Model& model, const Path& folder) try {
  CheckSavedModelDestination(folder);
  Graph graph = *model.graph;
  tf::MetaGraphDef meta = Describe(model, graph);
  std::vector<std::pair<std::string, Tensor>> variables;
  if (EncodedSize(graph) > kLargestInlineGraph) variables = MoveWeightsToVariables(graph, meta);
  const Rope encoded = EncodeSavedModel(meta, WriteGraph(graph));

  Staged staged(folder);
  fs::create_directories(staged.path() / "variables");
  WriteFile(staged.path() / "saved_model.pb", [&](Rope& out) { out.Append(encoded); });
  if (!variables.empty()) WriteCheckpoint(staged.path() / "variables" / "variables", variables);
  for (const Asset& asset : model.assets) Copy(model.PathOf(asset), staged.path() / "assets" / asset.name);
  CopyExtraAssets((model.HasExtraAssets() ? model.folder : folder) / "assets.extra", staged.path() / "assets.extra");
  size_t bytes = 0;
  for (const Path& file : fs::recursive_directory_iterator(staged.path()))
    bytes += IsFile(file) ? fs::file_size(file) : 0;
  staged.Commit();
  return bytes;
} catch (const Error& error) {
  throw error.Within(absl::StrCat("cannot save '", folder.native(), "'"));
}

}  // namespace graph_transforms
