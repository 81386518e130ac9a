// Elementwise ops give the same in any layout. Where a connected run of them lies between changes of layout, as between
// the Reshape nodes around two dense layers, moving the whole run to another layout lets those cancel.
#include <algorithm>

#include "absl/strings/match.h"
#include "cc/rewrite/layers.h"
#include "cc/rules/layout_change.h"
#include "cc/rules/reshaping.h"
#include "cc/rules/rules.h"

namespace graph_transforms {
namespace {

// TensorFlow fuses a layer with the bias and the activation right after it, so nothing may come between them.
bool BelongsToLayer(const Node& node) {
  if (node.IsAnyOf({"Relu", "Relu6", "Elu", "LeakyRelu"}))
    return node.input(0)->Is("BiasAdd") && BelongsToLayer(*node.input(0));
  return node.Is("BiasAdd") && WeightLayoutOf(*node.input(0)) && !IsBatchMatMul(*node.input(0));
}

// Such a node is about to be folded, so nothing is gained by cancelling it.
bool RearrangesConstant(Output tensor) {
  constexpr int kMostHops = 4;
  for (int hop = 0; hop < kMostHops && (IsReshaping(*tensor) || tensor->Is("Transpose")); ++hop)
    tensor = tensor->input(0);
  return ConstBehind(tensor);
}

constexpr size_t kMostNodes = 256;
// A run stops growing once it borders on this many more ordinary nodes than changes of layout.
constexpr int kMostExtraBorders = 8;

class Run {
 public:
  Run(Rewriter& rw, const LayoutChange& change) : rw_(rw), shapes_(rw.shapes()), change_(change) {}

  // Takes in the node and what is connected to it, up to a limit that keeps the time for a whole graph linear.
  void Grow(Node& start) {
    Consider(start);
    for (size_t i = 0; i < members_.size() && members_.size() < kMostNodes && extra_borders_ <= kMostExtraBorders;
         ++i) {
      Node& node = *members_[i];
      for (int slot = 0; slot < OperandCount(node); ++slot) {
        if (node.input(slot).port == 0) Consider(*node.input(slot));
      }
      for (const Use& use : node.uses()) {
        if (!use.is_control() && use.slot < OperandCount(*use.reader)) Consider(*use.reader);
      }
    }
  }

  // Works out the step on each edge into and out of the run. Returns how many changes of layout the graph would lose.
  int Plan() {
    int gain = 0;
    for (Node* node : members_) {
      for (const Output& operand : node->inputs().first(OperandCount(*node))) {
        if (!IsMember(*operand) && !ConstBehind(operand)) gain += PlanEntry(operand);
      }
      gain += PlanExits(*node);
    }
    return gain;
  }

  void Move() {
    for (Node* node : members_) {
      Builder build(rw_, *node);
      for (int slot = 0; slot < OperandCount(*node); ++slot) {
        const Output operand = node->input(slot);
        if (ConstBehind(operand)) {
          node->SetInput(slot, change_.ForBroadcasting(build, operand, ConstantOf(operand)->dims()));
        } else if (!IsMember(*operand)) {
          Entry& entry = entries_.at({operand.node, operand.port});
          if (!entry.built) entry.built = entry.step.Build(build, entry.source);
          node->SetInput(slot, *entry.built);
        }
      }
      MoveAxes(*node, build);
    }
    for (const auto& [node, step, uses] : exits_) {
      Builder build(rw_, *node);
      const Output old_layout = step.Build(build, *node);
      for (const Use& use : uses) use.reader->SetInput(use.slot, old_layout);
      if (node->listed()) rw_.graph().SwapNames(*node, *old_layout);
    }
    for (const auto& [change, step] : merged_exits_) {
      Builder build(rw_, *change);
      rw_.Replace(*change, step.Build(build, change->input(0)));
    }
  }

 private:
  using Step = LayoutChange::Step;
  struct Entry {
    Output source;
    Step step;
    std::optional<Output> built = {};
  };
  struct Exit {
    Node* node;
    Step step;
    std::vector<Use> uses;
  };

  // How many of the node's first inputs hold values, and not axes or weights.
  static int OperandCount(const Node& node) {
    if (IsBinary(node) || node.Is("BiasAdd")) return 2;
    return node.Is("ConcatV2") ? node.input_count() - 1 : std::min(node.input_count(), 1);
  }

  bool IsMember(const Node& node) const { return is_member_.contains(&node) && is_member_.at(&node); }
  bool IsInside(const Use& use) { return IsMember(*use.reader) && use.slot < OperandCount(*use.reader); }

  // A node that gives the tensor in the new layout for another reader.
  Node* ChangedAlready(Output tensor) {
    for (const Use& use : tensor->uses().subspan(0, kMostNodes)) {
      Node& reader = *use.reader;
      if (use.port != tensor.port || use.slot != 0 || reader.fed() || !reader.controls().empty()) continue;
      const std::optional<Step> step = change_.FromNewToResultOf(reader, shapes_);
      if (step && step->is_idle() && (reader.input_count() == 1 || ConstBehind(reader.input(1)))) return &reader;
    }
    return nullptr;
  }

  int PlanEntry(Output tensor) {
    if (entries_.contains({tensor.node, tensor.port})) return 0;
    Node& node = *tensor;
    const bool is_change = (IsReshaping(node) || node.Is("Transpose")) && !node.listed() && node.controls().empty() &&
                           !IsMember(*node.input(0));
    const std::optional<Step> merged = is_change ? change_.ToNewFromInputOf(node, shapes_) : std::nullopt;
    Entry entry = merged ? Entry{node.input(0), *merged} : Entry{tensor, change_.ToNew(*shapes_.Symbolic(tensor))};
    if (Node* changed = merged ? nullptr : ChangedAlready(tensor)) entry = {*changed, {}};
    entries_.emplace(std::pair(tensor.node, tensor.port), entry);
    const bool goes =
        merged && !RearrangesConstant(node) &&
        std::all_of(node.uses().begin(), node.uses().end(), [&](const Use& use) { return IsInside(use); });
    return goes - !entry.step.is_idle();
  }

  int PlanExits(Node& node) {
    int gain = 0;
    std::vector<Use> others;
    for (const Use& use : node.uses()) {
      if (IsInside(use)) continue;
      const bool may_merge = use.slot == 0 && !use.reader->fed();
      const std::optional<Step> merged = may_merge ? change_.FromNewToResultOf(*use.reader, shapes_) : std::nullopt;
      merged ? merged_exits_.push_back({use.reader, *merged}) : others.push_back(use);
      gain += merged && merged->is_idle();
    }
    if (others.empty() && !node.listed()) return gain;
    exits_.push_back({&node, change_.ToOld(*shapes_.Symbolic(node)), others});
    return gain - 1;
  }

  void Consider(Node& node) {
    if (is_member_.contains(&node)) return;
    if ((is_member_[&node] = CanMove(node))) {
      members_.push_back(&node);
    } else if (!ConstBehind(node)) {
      extra_borders_ += IsReshaping(node) || node.Is("Transpose") ? -1 : 1;
    }
  }

  std::optional<std::vector<int64_t>> NewAxes(const Node& node) {
    std::vector<int64_t> axes = ConstantInts(node.input(node.input_count() - 1));
    for (int64_t& axis : axes) {
      if (!change_.NewAxis(axis)) return std::nullopt;
      axis = *change_.NewAxis(axis);
    }
    return axes.empty() ? std::nullopt : std::optional(axes);
  }

  bool OpCanMove(const Node& node) {
    if (IsUnary(node) || IsBinary(node)) return true;
    if (node.IsAnyOf({"BiasAdd", "Softmax"}))
      return change_.KeepsRows() && !absl::StartsWith(node.attr("data_format").s(), "NC");
    if (IsReduction(node)) return node.attr("keep_dims").b() && NewAxes(node);
    if (node.Is("ConcatV2")) return NewAxes(node).has_value();
    return node.Is("BatchMatMulV2") && change_.Flattens() && !node.attr("adj_x").b() &&
           IsFloat(node.attr("T").type()) && shapes_.RankOf(node.input(1)) == 2;
  }

  bool CanMove(Node& node) {
    if (node.inputs().size() + node.uses().size() > kMostNodes) return false;
    if (node.fed() || node.HasControlReaders() || !OpCanMove(node) || BelongsToLayer(node)) return false;
    if (rw_.conditions().IsConditional(node) || !change_.AppliesTo(shapes_.Symbolic(node))) return false;
    // Another order of so many axes may need a broadcast that no kernel has.
    const bool has_many_axes = !change_.KeepsRows() && shapes_.Symbolic(node)->size() > kMostBroadcastAxes;
    if (has_many_axes && IsBinary(node) && shapes_.RankOf(node.input(0)) > 0 && shapes_.RankOf(node.input(1)) > 0)
      return false;
    bool has_full_operand = false;
    for (const Output& operand : node.inputs().first(OperandCount(node))) {
      constexpr size_t kSmallBytes = 1 << 10;
      const std::optional<Tensor> constant = ConstantOf(operand);
      if (!ConstBehind(operand)) {
        if (!change_.AppliesTo(shapes_.Symbolic(operand)) || (node.Is("BiasAdd") && operand != node.input(0)))
          return false;
        has_full_operand = true;
      } else if (!constant || node.Is("ConcatV2") || !change_.Broadcasts(constant->dims()) ||
                 (constant->rank() > 1 && constant->byte_size() > kSmallBytes && !IsPrivateConstant(operand, node))) {
        return false;
      }
    }
    return has_full_operand;
  }

  void MoveAxes(Node& node, Builder& build) {
    if (IsReduction(node) || node.Is("ConcatV2")) {
      const std::vector<int64_t> axes = *NewAxes(node);
      node.SetInput(node.input_count() - 1, IsReduction(node) ? build.Ints(axes) : build.Int(axes[0]));
      node.SetType("Tidx", tensorflow::DT_INT32);
    } else if (node.Is("BatchMatMulV2")) {
      const bool transposed = node.attr("adj_y").b();
      SetAttrsFromInputs(rw_.Become(node, "MatMul", node.CopyInputs()).SetBool("transpose_b", transposed));
    }
  }

  Rewriter& rw_;
  Shapes& shapes_;
  const LayoutChange change_;
  std::vector<Node*> members_;
  int extra_borders_ = 0;
  absl::flat_hash_map<const Node*, bool> is_member_;
  absl::flat_hash_map<std::pair<Node*, int>, Entry> entries_;
  std::vector<Exit> exits_;
  std::vector<std::pair<Node*, Step>> merged_exits_;  // Changes of layout that read the run.
};

void CancelAroundRun(Node& node, Rewriter& rw) {
  const std::optional<LayoutChange> change =
      node.input(0).port == 0 ? LayoutChange::Of(node, rw.shapes()) : std::nullopt;
  if (!change) return;
  Run run(rw, *change);
  run.Grow(*node.input(0));
  if (run.Plan() > 0) run.Move();
}

}  // namespace

Rules LayoutRules() {
  return {
      {"cancel_layout_changes",
       {"Reshape", "ExpandDims", "Squeeze", "Transpose"},
       "Moves a run of elementwise ops to the layout around it, where that saves Reshape or Transpose nodes.",
       CancelAroundRun,
       Rule::kLate},
  };
}

}  // namespace graph_transforms
