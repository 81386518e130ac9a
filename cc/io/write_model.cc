#include "cc/io/write_model.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "cc/graph/order.h"
#include "cc/graph/origin.h"
#include "cc/graph/proto.h"
#include "cc/graph/writer.h"
#include "cc/io/checkpoint.h"
#include "cc/io/destination.h"
#include "cc/io/extra_assets.h"
#include "cc/io/object_graph.h"
#include "cc/io/own_loops.h"
#include "cc/passes/provenance.h"
#include "google/protobuf/text_format.h"
#include "tensorflow/cc/saved_model/fingerprinting.h"
#include "tensorflow/core/protobuf/saved_model.pb.h"

namespace graph_transforms {
namespace {

namespace fs = std::filesystem;
namespace tf = tensorflow;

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

Rope EncodeSavedModel(const tf::MetaGraphDef& meta, const Rope& graph, bool inline_weights) {
  std::string meta_fields = Serialize(meta), start;
  wire::AppendHeader(meta_fields, tf::MetaGraphDef::kGraphDefFieldNumber, graph.size());
  wire::AppendNumber(start, tf::SavedModel::kSavedModelSchemaVersionFieldNumber, 1);
  wire::AppendHeader(start, tf::SavedModel::kMetaGraphsFieldNumber, meta_fields.size() + graph.size());
  Rope out;
  out.Append(start);
  out.Append(meta_fields);
  out.Append(graph);
  if (out.size() > wire::kLargestMessage) {
    if (inline_weights) throw Invalid("the graph takes over 2 GiB with its weights; leave out --inline_weights");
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
  NodeMap<bool> in_use = Ancestors(graph.interface().Nodes(Interface::kOutputs));
  for (const Asset& asset : model.assets) {
    Node* path = graph.GetTensor(graph.interface().CurrentName(asset.tensor), "asset").node;
    if (path->Is("PlaceholderWithDefault")) path = OriginOf(path->input(0)).node;
    if (path->Is("Const") && !in_use[*path]) path->SetValue(Tensor({}, {asset.name}));
  }
}

// A GraphDef only names its files. They are not copied, as it could name any file on this machine.
void WarnOfFilesLeftOut(const Model& model, Remarks& remarks) {
  if (model.kind != Model::kGraphDef || !model.assets.empty()) return;
  for (const Node* node : model.graph->interface().Nodes(Interface::kAssetPaths)) {
    remarks.warnings.push_back(absl::StrCat("the file that '", node->name(),
                                            "' names is not copied into the SavedModel; ",
                                            "to keep it, start from the SavedModel that has it as an asset"));
  }
}

// TensorFlow's fingerprinting crashes on a node that lacks one of these.
void RequireBasicAttrs(const Graph& graph) {
  for (const Node& node : graph) {
    const auto require = [&](std::string_view key) {
      if (!node.FindAttr(key)) throw Invalid("node '", node.name(), "' is damaged: it has no attribute '", key, "'");
    };
    if (node.Is("Const")) require("dtype"), require(kValueAttr);
    if (node.IsAnyOf({"PartitionedCall", "StatefulPartitionedCall"})) require("f");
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

size_t WriteSavedModel(const Model& model, const Path& folder, bool inline_weights, Remarks& remarks) try {
  Graph graph = *model.graph;
  RequireBasicAttrs(graph);
  ForgetOldAssetPaths(model, graph);
  WarnOfFilesLeftOut(model, remarks);
  tf::MetaGraphDef meta = Describe(model, graph);
  std::vector<std::pair<std::string, Tensor>> variables;
  if (!inline_weights) {
    const std::vector<WeightVariable> weights = MoveWeightsToVariables(graph, meta);
    for (const WeightVariable& weight : weights) variables.emplace_back(weight.key, weight.value);
    if (const std::optional<std::string> objects = AddObjectGraph(graph, weights, meta))
      variables.emplace_back(kObjectsCheckpointKey, Tensor({}, {*objects}));
    // Older loaders run the saver whenever there is a checkpoint.
    if (!variables.empty() && !meta.has_saver_def()) AddSaver(graph, meta);
  }
  if (!IsMarkedAsKerasExport(meta)) GiveSignaturesTheirOwnLoops(graph, meta);
  const Rope encoded = EncodeSavedModel(meta, WriteGraph(graph), inline_weights);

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
