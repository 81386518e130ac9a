#include "cc/freeze/updates.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "cc/freeze/freezing.h"

namespace graph_transforms {
namespace {

bool FeedsFakeQuantRange(const Node& node, int hops_left = 3) {
  return std::any_of(node.uses().begin(), node.uses().end(), [&](const Use& use) {
    if (use.is_control()) return false;
    if (use.reader->Is("Identity")) return hops_left > 0 && FeedsFakeQuantRange(*use.reader, hops_left - 1);
    return use.slot > 0 && absl::StartsWith(use.reader->op(), "FakeQuantWithMinMaxVars");
  });
}

bool ComesFromBatchStatistics(Output output, int hops_left = 8) {
  if (IsFusedBatchNorm(*output)) return output.port > 0;
  if (output->IsAnyOf({"Mean", "Min", "Max"})) return true;
  const bool passes =
      output->IsAnyOf({"Mul", "Sub", "Squeeze", "Identity", "Switch", "Merge", "Cast", "Minimum", "Maximum"});
  return passes && hops_left > 0 && output->input_count() <= 2 &&
         std::any_of(output->inputs().begin(), output->inputs().end(),
                     [&](const Output& edge) { return ComesFromBatchStatistics(edge, hops_left - 1); });
}

}  // namespace

bool IsPlainUpdate(const Node& node) {
  constexpr std::string_view kStarts[] = {"Assign", "Scatter", "ResourceScatter", "StridedSliceAssign",
                                          "ResourceStridedSliceAssign"};
  const auto begins_op = [&](std::string_view start) { return absl::StartsWith(node.op(), start); };
  return node.op_info().is_standard() && std::any_of(std::begin(kStarts), std::end(kStarts), begins_op);
}

void RemoveUpdate(Rewriter& rw, Node& update) {
  const std::vector<Output> inputs = update.CopyInputs();
  rw.KeepInsideWith(update, update);
  if (IsReference(update)) {
    const DataType dtype = update.attr("T").type();
    rw.Become(update, "Identity", {inputs[0]}).SetType("T", dtype);
  } else {
    rw.Become(update, "NoOp", {});
  }
}

void StopTrackingStatistics(Rewriter& rw) {
  rw.Apply({"Assign", "AssignSub", "AssignVariableOp", "AssignSubVariableOp"}, [&](Node& update) {
    if (!UpdatesFrozenVariable(update)) return;
    const bool moves_average = absl::StartsWith(update.op(), "AssignSub") && ComesFromBatchStatistics(update.input(1));
    const bool of_fused_op = IsFusedBatchNorm(*update.input(1)) && update.input(1).port > 0;
    const bool moves_range = FeedsFakeQuantRange(update) || FeedsFakeQuantRange(*update.input(0));
    if (moves_range || moves_average || of_fused_op) RemoveUpdate(rw, update);
  });
  rw.ForgetAnalyses();
}

}  // namespace graph_transforms
