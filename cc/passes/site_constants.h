// Moves the constant arguments of an If, Case or While into its functions, so that rules can fold them there.
#pragma once

#include <vector>

#include "cc/rewrite/site_editor.h"

namespace graph_transforms {

// The Const behind an argument, or null. Also null for a large one with several readers, as folding would copy it.
const Node* ConstantToPassIn(const CallSite& site, int index);

class SiteConstants {
 public:
  SiteConstants(Rewriter& rw, SiteEditor& editor) : rw_(rw), editor_(editor), sources_(editor.bodies().size()) {}

  // Puts constants in the place of the arguments that always have their values. Their bytes are not copied.
  // Without `with_weights`, float vectors and matrices stay arguments.
  void PassIn(bool with_weights);
  // Makes each large constant an argument, as other transforms look for weights in the outermost graph alone.
  void LiftWeights();

 private:
  void PassIn(int index, const Node& constant);

  Rewriter& rw_;
  SiteEditor& editor_;
  std::vector<NodeMap<std::optional<int>>> sources_;  // By function: the argument that a Const stands for.
};

}  // namespace graph_transforms
