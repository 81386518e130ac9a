// Replaces calls of library functions by their bodies.
#pragma once

#include <vector>

#include "cc/rewrite/rule.h"

namespace graph_transforms {

// A PartitionedCall, a StatefulPartitionedCall, or a node whose op is a library function.
bool IsCall(const Node& node);

// A call of the function in which tf_keras wraps an LSTM that has a fixed batch size and no mask. TensorFlow Lite
// replaces that function by one op, so such a call is inlined only when it is named, or by this rule.
bool IsLstmCall(const Node& node);
Rule LstmInliningRule();

// Inlines Keras's grouped convolutions. It is for use along with the rule keep_bias_apart_from_groups.
Rule GroupedConvolutionInliningRule();

// A limit is needed because a few small functions that each call the next twice expand exponentially.
inline constexpr int64_t kMostInlinedNodes = 2'000'000;

// How many nodes a function would have if all its calls, branches and loops were inlined.
// It is over kMostInlinedNodes for a function that calls itself or nests over kDeepestCall deep.
class FunctionSizes {
 public:
  explicit FunctionSizes(const Library& library) : library_(library) {}
  int64_t Of(const Function& function, int depth = 0);

 private:
  const Library& library_;
  absl::flat_hash_map<const Function*, int64_t> sizes_;
};

// Keras wraps each grouped convolution in a function that XLA compiles. With kInlined, the caller must make sure that
// no BiasAdd follows one, as TensorFlow would fuse the two into a kernel that cannot run.
enum class GroupedConvolutions { kStayCompiled, kInlined };

// Replaces each call, and each call in what it calls, by the function's body. Body node n is named <call>/<n>.
// A call stays, and is recorded as declined, if its results might change.
void InlineCalls(Rewriter& rw, const std::vector<Node*>& calls,
                 GroupedConvolutions grouped = GroupedConvolutions::kStayCompiled);
void InlineAllCalls(Rewriter& rw);

}  // namespace graph_transforms
