// The checks that the Editor makes before an edit. Each fails with an Error that says what is wrong.
#pragma once

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "cc/rewrite/rewriter.h"

namespace graph_transforms {

// A tensor of the graph, or the value of a constant that is yet to be added.
using Operand = std::variant<Output, Tensor>;

std::optional<DataType> TypeOf(const Operand& operand);
PartialShape ShapeOf(const Operand& operand, Shapes& shapes);
// For an op that is not loaded, as many as are seen to be used.
int VisibleOutputCount(const Node& node);

// Fails if there is no such op.
const OpDef& DefinitionOf(std::string_view op);
// As the op's definition spells it: "list(int)", say.
std::string TypeOfAttr(std::string_view op, std::string_view key);
// Fills in the types that the op fixes, or that follow from those of its other inputs.
std::vector<std::optional<DataType>> CompleteInputTypes(std::string_view op,
                                                        std::vector<std::optional<DataType>> types);

// Refuses the nodes that hold a loop, a branch or a function together.
void CheckEditable(const Node& node);
// Refuses a tensor that `reader` cannot read, because it is computed from `reader`.
void CheckNoCycle(const Operand& source, Node& reader);
// Refuses a type or a shape that the readers of `old` do not expect.
void CheckCanStandFor(const Operand& replacement, Output old, Shapes& shapes);

// A node outside the graph, on which an edit is tried first.
class Draft {
 public:
  Draft(Rewriter& rw, std::string_view name, std::string_view op, absl::Span<const Operand> operands);

  Node& node() { return node_; }
  // Refuses inputs and attributes that its op does not take.
  void Check();

 private:
  Rewriter& rw_;
  const std::vector<Operand> operands_;
  Graph scratch_;
  Node& node_;
};

}  // namespace graph_transforms
