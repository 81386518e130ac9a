#include "cc/graph/library.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "cc/graph/function_attrs.h"
#include "cc/graph/graph.h"
#include "cc/graph/proto.h"
#include "cc/graph/reader.h"
#include "tensorflow/core/framework/function.pb.h"

namespace graph_transforms {
namespace {

void ForEachFunctionName(const AttrValue& value, absl::FunctionRef<void(std::string_view)> visit) {
  const auto visit_function = [&](const tensorflow::NameAttrList& function) {
    visit(function.name());
    for (const auto& [key, nested] : function.attr()) ForEachFunctionName(nested, visit);
  };
  if (value.has_func()) visit_function(value.func());
  for (const tensorflow::NameAttrList& function : value.list().func()) visit_function(function);
}

}  // namespace

Function::Function(std::shared_ptr<Pool> pool, Blob encoded)
    : pool_(std::move(pool)),
      encoded_(std::move(encoded)),
      signature_(&pool_->DeclareOp(wire::Find(encoded_.view(), tensorflow::FunctionDef::kSignatureFieldNumber))) {}

std::string_view Function::name() const { return signature_->name(); }

const FunctionBody& Function::body() const {
  if (!body_) body_ = std::make_shared<FunctionBody>(CopyBody());
  return *body_;
}

FunctionBody Function::CopyBody() const { return ReadFunctionBody(pool_, *this); }

const Function* Library::Find(std::string_view name) const {
  const auto found = index_.find(name);
  return found == index_.end() ? nullptr : functions_[found->second].get();
}

std::string Library::FreeName(std::string_view wish) const {
  std::string name(wish);
  for (int suffix = 1; Find(name); ++suffix) name = absl::StrCat(wish, "_", suffix);
  return name;
}

void Library::Add(std::shared_ptr<const Function> function) {
  const auto [entry, added] = index_.emplace(function->name(), functions_.size());
  if (added) functions_.emplace_back();
  functions_[entry->second] = std::move(function);
}

void Library::ForEachReferenced(const Node& node, absl::FunctionRef<void(const Function&)> visit) const {
  if (functions_.empty()) return;
  const auto visit_name = [&](std::string_view name) {
    if (const Function* function = Find(name)) visit(*function);
  };
  visit_name(node.op());
  for (const Attr* attr : node.attrs()) ForEachFunctionName(*attr->value, visit_name);
}

std::vector<const Function*> Library::NeededBy(const Graph& graph) const {
  absl::flat_hash_set<const Function*> needed;
  std::vector<const Graph*> pending = {&graph};
  while (!pending.empty() && needed.size() < functions_.size()) {
    const Graph& next = *pending.back();
    pending.pop_back();
    for (const Node& node : next) {
      ForEachReferenced(node, [&](const Function& function) {
        if (!needed.insert(&function).second) return;
        pending.push_back(function.body().graph.get());
        const Function& sibling = CpuImplementationOf(function, *this);
        if (needed.insert(&sibling).second) pending.push_back(sibling.body().graph.get());
      });
    }
  }
  std::vector<const Function*> in_order;
  for (const auto& function : functions_) {
    if (needed.contains(function.get())) in_order.push_back(function.get());
  }
  return in_order;
}

void Library::KeepOnlyNeededBy(const Graph& graph) {
  Library kept;
  for (const Function* function : NeededBy(graph)) kept.Add(functions_[index_.at(function->name())]);

  // A gradient entry must not outlive the functions that it names.
  auto rest = Parse<tensorflow::FunctionDefLibrary>(other_fields);
  const auto is_orphan = [&](const tensorflow::GradientDef& pair) {
    return !kept.Find(pair.function_name()) || !kept.Find(pair.gradient_func());
  };
  auto& gradients = *rest.mutable_gradient();
  gradients.erase(std::remove_if(gradients.begin(), gradients.end(), is_orphan), gradients.end());
  const auto is_gone = [&](const tensorflow::RegisteredGradient& entry) { return !kept.Find(entry.gradient_func()); };
  auto& registered = *rest.mutable_registered_gradients();
  registered.erase(std::remove_if(registered.begin(), registered.end(), is_gone), registered.end());
  kept.other_fields = Serialize(rest);
  *this = std::move(kept);
}

}  // namespace graph_transforms
