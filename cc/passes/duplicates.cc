#include "cc/passes/duplicates.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "cc/graph/order.h"

namespace graph_transforms {
namespace {

// Weights are told apart by their first bytes, and read in full only where those agree.
NodeMap<uint64_t> DigestContents(const Graph& graph) {
  constexpr size_t kSampleBytes = 64;
  NodeMap<uint64_t> digests;
  std::vector<const Node*> sampled;
  absl::flat_hash_map<uint64_t, int> counts;
  for (const Node& node : graph) {
    const Blob content = node.content();
    if (content.empty()) continue;
    const Blob sample = content.Slice(0, std::min(kSampleBytes, content.size()));
    digests[node] = absl::HashOf(node.FindAttr(kValueAttr), sample.Fingerprint());
    if (content.size() <= kSampleBytes) continue;
    sampled.push_back(&node);
    ++counts[digests[node]];
  }
  for (const Node* node : sampled) {
    if (counts[digests[*node]] > 1) digests[*node] = node->content().Fingerprint();
  }
  return digests;
}

struct Candidate {
  Node* node;
  size_t hash;

  Candidate(Node& node, uint64_t content_digest) : node(&node) {
    hash = absl::HashOf(&node.op_info(), node.device(), node.attrs(), content_digest);
    for (const Output& edge : node.inputs()) hash = absl::HashOf(hash, edge.node, edge.port);
    for (const Output& edge : node.controls()) hash = absl::HashOf(hash, edge.node);
  }

  bool operator==(const Candidate& other) const {
    const Node &a = *node, &b = *other.node;
    return hash == other.hash && a.op() == b.op() && a.device() == b.device() && a.attrs() == b.attrs() &&
           a.inputs() == b.inputs() && a.controls() == b.controls() && a.content() == b.content();
  }

  template <typename H>
  friend H AbslHashValue(H state, const Candidate& candidate) {
    return H::combine(std::move(state), candidate.hash);
  }
};

bool MayMerge(Rewriter& rw, const Node& node) {
  return !node.listed() && !IsAnyPlaceholder(node) && !FeedsLoopVariable(node) &&
         rw.effects().Of(node) == Effect::kNone;
}

}  // namespace

void MergeDuplicates(Rewriter& rw) {
  Graph& graph = rw.graph();
  NodeMap<uint64_t> digests = DigestContents(graph);
  NodeMap<int> positions;
  int position = 0;
  for (const Node& node : graph) positions[node] = position++;

  absl::flat_hash_set<Candidate> distinct;
  distinct.reserve(graph.size());
  for (Node* node : TopologicalOrder(graph)) {
    if (!MayMerge(rw, *node)) continue;
    const auto [entry, added] = distinct.emplace(*node, digests[*node]);
    if (added) continue;
    Node& twin = *entry->node;
    node->MoveReaders([&](int port) { return Output(twin, port); });
    node->MoveControlReaders(twin);
    if (positions[*node] < positions[twin]) {
      positions[twin] = positions[*node];
      graph.PassName(*node, twin);
    } else {
      graph.Remove(*node);
    }
  }
}

}  // namespace graph_transforms
