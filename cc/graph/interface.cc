#include "cc/graph/interface.h"

#include <algorithm>

#include "cc/graph/graph.h"

namespace graph_transforms {

void Interface::Add(Part part, std::string_view name) { Mark(part, listed_[part].emplace_back(name)); }

void Interface::Set(Part part, const std::vector<std::string>& names) {
  listed_[part] = names;
  MarkAll();
}

void Interface::Clear() {
  listed_ = {};
  frozen_inputs_.clear();
  cut_on_loading.clear();
  inputs_are_required_ = outputs_are_listed = false;
  MarkAll();
}

void Interface::FindPending() {
  if (has_pending_) MarkAll();
}

void Interface::RequireInputs(bool required) {
  inputs_are_required_ = required;
  MarkAll();
}

Node* Interface::NodeOf(std::string_view listed_name) const {
  const auto found = node_of_name_.find(TensorName::Parse(listed_name).node);
  return found == node_of_name_.end() ? nullptr : found->second;
}

void Interface::Mark(Part part, std::string_view name) {
  const TensorName tensor = TensorName::Parse(name);
  Node* node = NodeOf(name);
  if (!node) node = graph_.Find(tensor.node);
  if (!node) {
    has_pending_ = true;
    return;
  }
  node_of_name_.emplace(tensor.node, node);
  names_of_node_[node].emplace_back(tensor.node);
  (part == kInputs || part == kAssetPaths ? node->roles_.fed : node->roles_.fetched) = true;
  node->roles_.must_be_fed |= part == kInputs && inputs_are_required_;
  node->roles_.higher_port |= tensor.port > 0;
}

void Interface::MarkAll() {
  for (const auto& [node, names] : std::exchange(names_of_node_, {})) node->roles_ = {};
  has_pending_ = false;
  for (Part part : {kInputs, kOutputs, kInitializers, kAssetPaths}) {
    for (const std::string& name : listed_[part]) Mark(part, name);
  }
  absl::erase_if(node_of_name_, [](const auto& entry) { return !entry.second->listed(); });
}

std::vector<Output> Interface::Tensors(Part part) const {
  std::vector<Output> tensors;
  for (const std::string& name : listed_[part]) {
    if (Node* node = NodeOf(name)) tensors.emplace_back(*node, std::max(TensorName::Parse(name).port, 0));
  }
  return tensors;
}

std::vector<Node*> Interface::Nodes(Part part) const {
  std::vector<Node*> nodes;
  for (const Output& tensor : Tensors(part)) nodes.push_back(tensor.node);
  return nodes;
}

std::vector<std::string> Interface::Names(Part part) const {
  std::vector<std::string> names;
  for (const std::string& name : listed_[part]) names.push_back(CurrentName(name));
  return names;
}

std::string Interface::CurrentName(std::string_view listed_name) const {
  std::string name(listed_name);
  const std::string_view node_part = TensorName::Parse(listed_name).node;
  const Node* node = NodeOf(listed_name);
  return node ? name.replace(node_part.data() - listed_name.data(), node_part.size(), node->name()) : name;
}

void Interface::FreezeInput(Node& placeholder, const Tensor& value) {
  const auto listed = names_of_node_.find(&placeholder);
  frozen_inputs_.emplace_back(listed == names_of_node_.end() ? placeholder.name() : listed->second.front(), value);
  std::vector<std::string>& inputs = listed_[kInputs];
  const auto is_it = [&](const std::string& name) { return NodeOf(name) == &placeholder; };
  inputs.erase(std::remove_if(inputs.begin(), inputs.end(), is_it), inputs.end());
  MarkAll();
}

void Interface::Replace(Node& old, Node& heir) {
  const auto entry = names_of_node_.extract(&old);
  if (entry.empty()) return;
  for (const std::string& name : entry.mapped()) node_of_name_[name] = &heir;
  names_of_node_[&heir] = entry.mapped();
  heir.roles_ = std::exchange(old.roles_, {});
}

void Interface::CopyFrom(const Interface& other) {
  listed_ = other.listed_;
  frozen_inputs_ = other.frozen_inputs_;
  cut_on_loading = other.cut_on_loading;
  inputs_are_required_ = other.inputs_are_required_;
  outputs_are_listed = other.outputs_are_listed;
  node_of_name_.clear();
  names_of_node_.clear();
  for (const auto& [name, node] : other.node_of_name_) node_of_name_[name] = graph_.FindById(node->id());
  MarkAll();
}

}  // namespace graph_transforms
