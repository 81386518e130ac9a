#include <algorithm>

#include "cc/graph/graph.h"
#include "cc/graph/node.h"

namespace graph_transforms {

Output Node::input(int index) const {
  if (index < 0 || index >= input_count()) {
    throw Invalid("node '", name(), "' has ", input_count(), " inputs, which is too few for a ", op());
  }
  return inputs()[index];
}

bool Node::HasDataReaders() const {
  return std::any_of(uses_.begin(), uses_.end(), [](PackedUse use) { return use.port != kControlPort; });
}

bool Node::HasControlReaders() const {
  return std::any_of(uses_.begin(), uses_.end(), [](PackedUse use) { return use.port == kControlPort; });
}

std::vector<int> Node::ReadPorts() const {
  std::vector<int> ports;
  for (const Use& use : uses()) {
    if (!use.is_control() && (ports.empty() || ports.back() != use.port)) ports.push_back(use.port);
  }
  std::sort(ports.begin(), ports.end());
  ports.erase(std::unique(ports.begin(), ports.end()), ports.end());
  return ports;
}

std::optional<Use> Node::SoleDataUse() const {
  std::optional<Use> found;
  for (const Use& use : uses()) {
    if (use.is_control()) continue;
    if (found || use.port != 0) return std::nullopt;
    found = use;
  }
  return found;
}

PackedInput Node::Link(Output source, int slot) {
  if (removed() || source->removed()) {
    throw Failure("node '", name(), "' cannot read '", source->name(), "': one of them has been removed");
  }
  graph_->CountEdit();
  source->uses_.push_back({id_, slot, source.port});
  return {source->id_, static_cast<int>(source->uses_.size()) - 1};
}

void Node::Unlink(PackedInput edge) {
  graph_->CountEdit();
  auto& uses = graph_->node(edge.source).uses_;
  const PackedUse moved = uses[edge.use_index] = uses.back();
  Node& reader = graph_->node(moved.reader);
  (moved.port == kControlPort ? reader.rare_->controls : reader.inputs_)[moved.slot].use_index = edge.use_index;
  uses.pop_back();
}

void Node::AddInput(Output source) { inputs_.push_back(Link(source, inputs_.size())); }

void Node::SetInput(int index, Output source) {
  if (input(index) == source) return;
  Unlink(inputs_[index]);
  inputs_[index] = Link(source, index);
}

void Node::SetInputs(absl::Span<const Output> sources) {
  for (; !inputs_.empty(); inputs_.pop_back()) Unlink(inputs_.back());
  for (const Output& source : sources) AddInput(source);
}

void Node::AddControl(Node& source) {
  // A repeated control edge is harmless, so a long search for one is not worth its time.
  constexpr size_t kLongestSearch = 32;
  auto& controls = rare().controls;
  const auto is_source = [&](PackedInput edge) { return edge.source == source.id_; };
  if (controls.size() <= kLongestSearch && std::any_of(controls.begin(), controls.end(), is_source)) return;
  controls.push_back(Link({source, kControlPort}, controls.size()));
}

void Node::RemoveControl(int index) {
  auto& controls = rare_->controls;
  Unlink(controls[index]);
  if (index + 1 < static_cast<int>(controls.size())) {
    const PackedInput moved = controls[index] = controls.back();
    graph_->node(moved.source).uses_[moved.use_index].slot = index;
  }
  controls.pop_back();
}

void Node::RemoveControlsIf(absl::FunctionRef<bool(Node&)> unwanted) {
  for (int i = controls().size(); i-- > 0;) {
    if (unwanted(*controls()[i])) RemoveControl(i);
  }
}

void Node::ClearEdges() {
  SetInputs({});
  for (int i = controls().size(); i-- > 0;) RemoveControl(i);
}

void Node::MoveReaders(absl::FunctionRef<Output(int)> target) {
  const absl::InlinedVector<Use, 4> before(uses().begin(), uses().end());
  for (const Use& use : before) {
    if (!use.is_control()) use.reader->SetInput(use.slot, target(use.port));
  }
}

void Node::MoveControlReaders(Node& heir) {
  for (Node* reader : DetachControlReaders()) reader->AddControl(heir);
}

std::vector<Node*> Node::DetachControlReaders() {
  std::vector<Node*> readers;
  for (int i = uses_.size(); i-- > 0;) {
    const Use use = uses()[i];
    if (!use.is_control()) continue;
    use.reader->RemoveControl(use.slot);
    readers.push_back(use.reader);
  }
  return readers;
}

}  // namespace graph_transforms
