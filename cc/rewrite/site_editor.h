// SiteEditor: edits the functions of one If, Case or While. Other nodes that run them keep the originals.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "cc/rewrite/call_site.h"
#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// tf.while_loop starts each loop with two variables, the count of steps and its limit. Converters and gradients find
// them by position, so they are never dropped.
inline constexpr int kStepCount = 0, kStepLimit = 1;

// Edit the bodies and the arguments in any order, and then call Commit. Until then the node is unchanged.
class SiteEditor {
 public:
  // The site must be editable.
  SiteEditor(Rewriter& rw, const CallSite& site);

  const CallSite& site() const { return site_; }
  // Copies, in the order of the site's functions. A node has the same id as in the function's own body.
  std::vector<FunctionBody>& bodies() { return bodies_; }

  int argument_count() const { return arguments_.size(); }
  Output argument(int index) const { return arguments_[index]; }
  // Passes one more tensor to every function, and returns its index. A loop hands it on from step to step.
  int AddArgument(std::string_view name, Output value, const PartialShape& shape);
  // Whether the argument always has the value that the node passes. In a loop, the body must return it unchanged.
  bool IsInvariant(int index) const;
  // Makes the nodes of one function read `value` in place of the argument. A loop still hands an invariant on.
  void ReplaceArgument(int function, int index, Output value);

  // What the functions may assume of an argument, and what the node's readers may assume of a result.
  void SetArgumentShape(int index, const PartialShape& shape);
  void SetResultShape(int port, const PartialShape& shape) { result_shapes_[port] = shape; }
  const PartialShape& result_shape(int port) const { return result_shapes_[port]; }

  // Drops the nodes, arguments and results that nothing needs, and points the node at the new functions.
  // Returns whether anything is different. This ends the use of the editor.
  bool Commit();

 private:
  struct Needs {
    std::vector<NodeMap<bool>> nodes;  // By function.
    std::vector<bool> arguments, results;
  };

  bool ReadInvariantsDirectly();
  Needs FindNeeds();
  bool WriteFunctions();
  void UpdateNode(const Needs& needs);

  Rewriter& rw_;
  const CallSite site_;
  Node& node_;
  std::vector<FunctionBody> bodies_;
  std::vector<Output> arguments_;
  std::vector<PartialShape> result_shapes_;
};

}  // namespace graph_transforms
