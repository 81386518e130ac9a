#include "cc/inspect/compare.h"

#include "absl/strings/match.h"
#include "cc/freeze/prepare.h"
#include "cc/graph/proto.h"
#include "cc/graph/writer.h"
#include "cc/io/read_model.h"
#include "cc/runtime/wording.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {
namespace {

bool SameValue(const Node& a, const Node& b) {
  const std::optional<Tensor> x = a.value(), y = b.value();
  if (x && y)
    return x->dtype() == y->dtype() && x->dims() == y->dims() && x->bytes() == y->bytes() &&
           x->strings() == y->strings();
  const Attr *first = a.FindAttr(kValueAttr), *second = b.FindAttr(kValueAttr);
  return first && second && first->encoded_value == second->encoded_value && a.content() == b.content();
}

std::optional<std::string> NodeDifference(const Node& actual, const Node& expected) {
  const bool same_value = SameValue(actual, expected);
  if (!same_value && actual.Is("Const") && expected.Is("Const") && (!actual.value() || !expected.value())) {
    return absl::StrCat("Node named '", actual.name(),
                        "' has attr 'value' that is not encoded as expected, and cannot be decoded");
  }
  // Weights are compared in place, and copied only to show a difference.
  const auto def = [&](const Node& node) { return ToNodeDef(node, /*with_value=*/!same_value); };
  return DescribeDifference(def(actual), def(expected));
}

std::optional<std::string> NodesDifference(const Graph& actual, const Graph& expected) {
  for (const Node& wanted : expected) {
    const Node* found = actual.Find(wanted.name());
    if (!found) return absl::StrCat("Did not find expected node '", DescribeNode(ToNodeDef(wanted)), "'");
    if (std::optional<std::string> difference = NodeDifference(*found, wanted)) return difference;
  }
  for (const Node& found : actual) {
    if (expected.Find(found.name())) continue;
    return absl::StrCat("Found unexpected node '", DescribeNode(ToNodeDef(found)), "'");
  }
  return std::nullopt;
}

// The order of a signature's attributes and control outputs means nothing.
std::string InOneOrder(OpDef signature) {
  const auto by_name = [](const OpDef::AttrDef& a, const OpDef::AttrDef& b) { return a.name() < b.name(); };
  std::sort(signature.mutable_attr()->begin(), signature.mutable_attr()->end(), by_name);
  std::sort(signature.mutable_control_output()->begin(), signature.mutable_control_output()->end());
  return Serialize(signature);
}

std::optional<std::string> FunctionDifference(const Function& actual, const Function& expected) {
  if (actual.encoded() == expected.encoded()) return std::nullopt;
  if (InOneOrder(actual.signature()) != InOneOrder(expected.signature()))
    return "its signature does not match the expected one";
  const FunctionBody &a = actual.body(), &b = expected.body();
  if (!a.problem.empty() || !b.problem.empty())
    return absl::StrCat("it is not encoded as expected, and ", a.problem.empty() ? b.problem : a.problem);
  const auto same = [](const auto& x, const auto& y) {
    return x.first == y.first && x.second->name() == y.second->name();
  };
  if (!std::equal(a.control_results.begin(), a.control_results.end(), b.control_results.begin(),
                  b.control_results.end(), same)) {
    return "its control outputs do not match the expected ones";
  }
  return NodesDifference(*a.graph, *b.graph);
}

// Every node of a checkpoint's graph that does not belong to its saver.
std::vector<std::string> AllButSaver(const Model& model) {
  const std::string_view scope = std::string_view(model.restore->op).substr(0, model.restore->op.rfind('/') + 1);
  std::vector<std::string> names;
  for (const Node& node : *model.graph) {
    if (scope.empty() || !absl::StartsWith(node.name(), scope)) names.emplace_back(node.name());
  }
  return names;
}

}  // namespace

Model ReadModelToCompare(const std::string& path, const std::string& signature, const std::vector<std::string>& tags) {
  Model model = ReadModel(ExpandPath(path), tags);
  if (model.kind == Model::kGraphDef) return model;
  Selection selection{{}, {}, model.kind == Model::kSavedModel ? signature : "", /*all_signatures=*/true};
  if (model.signatures.empty()) selection.outputs = AllButSaver(model);
  Remarks unused;
  PrepareModel(model, selection, unused);
  if (model.checkpoint) model.checkpoint->CheckValuesRead();
  return model;
}

std::optional<std::string> FirstDifference(const Model& actual_model, const Model& expected_model) {
  for (const Asset& wanted : expected_model.assets) {
    for (const Asset& found : actual_model.assets) {
      if (found.name == wanted.name &&
          !(ReadFile(actual_model.PathOf(found)) == ReadFile(expected_model.PathOf(wanted))))
        return absl::StrCat("Asset '", wanted.name, "' has other contents than expected");
    }
  }
  const Graph &actual = *actual_model.graph, &expected = *expected_model.graph;
  if (std::optional<std::string> difference = NodesDifference(actual, expected)) return difference;
  for (const auto& wanted : expected.library().functions()) {
    const Function* found = actual.library().Find(wanted->name());
    if (!found) return absl::StrCat("Did not find expected function '", wanted->name(), "'");
    if (const auto difference = FunctionDifference(*found, *wanted))
      return absl::StrCat("In function '", wanted->name(), "': ", *difference);
  }
  for (const auto& found : actual.library().functions()) {
    if (!expected.library().Find(found->name())) return absl::StrCat("Found unexpected function '", found->name(), "'");
  }
  return std::nullopt;
}

}  // namespace graph_transforms
