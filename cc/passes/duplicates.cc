#include "cc/passes/duplicates.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "absl/strings/match.h"
#include "cc/graph/order.h"

namespace graph_transforms {
namespace {

// Weights are told apart by this many of their first bytes, and read in full only where those agree.
constexpr size_t kSampleBytes = 64;

// A file can spell the same few numbers in several ways, so these are compared by value.
std::optional<Tensor> SmallValue(const Node& node) {
  if (!node.Is("Const") || node.attrs().size() != 2 || node.content().size() > kSampleBytes) return std::nullopt;
  std::optional<Tensor> value = node.value();
  return value && ElementSize(value->dtype()) > 0 && value->byte_size() <= kSampleBytes ? value : std::nullopt;
}

// Converters need each variable of a loop to have a list of its own. So empty lists are alike only if they start the
// same variable of the same body, where the loops may be duplicates too. Gives that body and variable.
std::pair<const Attr*, int> VariableStartedBy(const Node& node) {
  if (!node.Is("TensorListReserve") || node.uses().empty()) return {};
  const Use& use = node.uses().front();
  const Attr* body = use.reader->FindAttr("body");
  return {body, body ? use.slot : node.id()};
}

bool AreAlike(const Node& a, const Node& b) {
  if (VariableStartedBy(a) != VariableStartedBy(b)) return false;
  if (a.op() != b.op() || a.device() != b.device() || a.inputs() != b.inputs() || a.controls() != b.controls()) {
    return false;
  }
  if (a.attrs() == b.attrs() && a.content() == b.content()) return true;
  const std::optional<Tensor> x = SmallValue(a), y = SmallValue(b);
  return x && y && x->dtype() == y->dtype() && x->dims() == y->dims() && x->bytes() == y->bytes();
}

bool MayMerge(Rewriter& rw, const Node& node) {
  return !node.listed() && !IsAnyPlaceholder(node) && !FeedsLoopVariable(node) &&
         rw.effects().Of(node) == Effect::kNone;
}

// Remembers the nodes that it is shown. They may change or go afterwards.
class Twins {
 public:
  // An earlier node that is like this one, or null.
  Node* Find(Rewriter& rw, Node& node) {
    if (!MayMerge(rw, node)) return nullptr;
    const std::optional<Tensor> small = SmallValue(node);
    const Blob& content = small ? small->bytes() : node.content();
    size_t hash = absl::HashOf(&node.op_info(), node.device(), VariableStartedBy(node));
    hash = small ? absl::HashOf(hash, small->dtype(), small->dims()) : absl::HashOf(hash, node.attrs());
    if (!content.empty())
      hash = absl::HashOf(hash, content.Slice(0, std::min(kSampleBytes, content.size())).Fingerprint());
    for (const Output& edge : node.inputs()) hash = absl::HashOf(hash, edge.node, edge.port);
    for (const Output& edge : node.controls()) hash = absl::HashOf(hash, edge.node);

    Node** seen = &by_hash_[hash];
    const auto is_other = [&] { return *seen && *seen != &node && !(*seen)->removed() && !(*seen)->listed(); };
    if (is_other() && content.size() > kSampleBytes && !AreAlike(**seen, node)) {
      seen = &by_hash_[absl::HashOf(hash, content.Fingerprint())];
    }
    if (is_other() && AreAlike(**seen, node)) return *seen;
    *seen = &node;
    return nullptr;
  }

 private:
  absl::flat_hash_map<size_t, Node*> by_hash_;
};

void MoveAllReaders(Node& node, Node& twin) {
  node.MoveReaders([&](int port) { return Output(twin, port); });
  node.MoveControlReaders(twin);
}

// tf2onnx knows the loop of dynamic_rnn by the name of the constant that its time starts from.
bool StartsTime(const Node& node) {
  const auto enters = [](const Use& use) { return use.reader->Is("Enter"); };
  return absl::EndsWith(node.name(), "/time") && std::any_of(node.uses().begin(), node.uses().end(), enters);
}

auto MergeIf(bool weights) {
  return [weights, twins = Twins()](Node& node, Rewriter& rw) mutable {
    Node* twin = (node.content().size() > kSampleBytes) == weights ? twins.Find(rw, node) : nullptr;
    if (!twin || StartsTime(node)) return;
    MoveAllReaders(node, *twin);
    rw.graph().Remove(node);
  };
}

}  // namespace

void MergeDuplicates(Rewriter& rw) {
  Graph& graph = rw.graph();
  NodeMap<int> positions;
  int position = 0;
  for (const Node& node : graph) positions[node] = position++;

  Twins twins;
  for (Node* node : TopologicalOrder(graph)) {
    Node* twin = twins.Find(rw, *node);
    if (!twin) continue;
    MoveAllReaders(*node, *twin);
    if (positions[*node] < positions[*twin]) {
      positions[*twin] = positions[*node];
      graph.PassName(*node, *twin);
    } else {
      graph.Remove(*node);
    }
  }
}

std::vector<Rule> MergingRules() {
  return {
      {"merge_duplicates", {}, "Merges nodes that compute the same.", MergeIf(/*weights=*/false)},
      // Once weights are shared, little can be folded into them.
      {"merge_equal_weights", {"Const"}, "Stores equal weights once.", MergeIf(/*weights=*/true), Rule::kLast},
  };
}

}  // namespace graph_transforms
