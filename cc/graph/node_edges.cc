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
  return std::any_of(uses_.begin(), uses_.end(), [](const Use& use) { return !use.is_control(); });
}

bool Node::HasControlReaders() const {
  return std::any_of(uses_.begin(), uses_.end(), [](const Use& use) { return use.is_control(); });
}

bool Node::UsesHigherPort() const {
  return roles_.higher_port || std::any_of(uses_.begin(), uses_.end(), [](const Use& use) { return use.port > 0; });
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

Input Node::Link(Output source, int slot) {
  if (removed() || source->removed()) {
    throw Failure("node '", name(), "' cannot read '", source->name(), "': one of them has been removed");
  }
  graph_->NoteChange(*this);
  source->uses_.push_back({this, slot, source.port});
  return {source, static_cast<int>(source->uses_.size()) - 1};
}

void Node::Unlink(Input edge) {
  graph_->NoteChange(*this);
  for (EditListener* listener : graph_->listeners_) listener->OnLostReader(*edge);
  const Use moved = edge->uses_[edge.use_index] = edge->uses_.back();
  (moved.is_control() ? moved.reader->controls_[moved.slot] : moved.reader->inputs_[moved.slot]).use_index =
      edge.use_index;
  edge->uses_.pop_back();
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
  const auto is_source = [&](const Input& edge) { return edge.node == &source; };
  if (controls_.size() <= kLongestSearch && std::any_of(controls_.begin(), controls_.end(), is_source)) return;
  controls_.push_back(Link({source, kControlPort}, controls_.size()));
}

void Node::RemoveControl(int index) {
  Unlink(controls_[index]);
  if (index + 1 < static_cast<int>(controls_.size())) {
    const Input moved = controls_[index] = controls_.back();
    moved->uses_[moved.use_index].slot = index;
  }
  controls_.pop_back();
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
