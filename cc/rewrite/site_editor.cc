#include "cc/rewrite/site_editor.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "cc/graph/proto.h"
#include "cc/graph/writer.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {
namespace {

constexpr std::string_view kResultShapesAttr = "output_shapes";

// A function is named after its content, so that it gets the same name on every run, and in whatever order.
std::string NameAfterContent(const Function& function) {
  constexpr std::string_view kSeparator = "__";
  constexpr size_t kDigits = 8;
  uint32_t hash = 2166136261;  // FNV-1a. Abseil's hashes differ from one process to the next.
  for (unsigned char byte : function.encoded().view()) hash = (hash ^ byte) * 16777619;

  std::string_view stem = function.name();
  const size_t cut = stem.rfind(kSeparator);
  if (cut != stem.npos && cut + kSeparator.size() + kDigits == stem.size() &&
      std::all_of(stem.end() - kDigits, stem.end(), absl::ascii_isxdigit)) {
    stem = stem.substr(0, cut);
  }
  return absl::StrCat(stem, kSeparator, absl::Hex(hash, absl::kZeroPad8));
}

template <typename T>
void KeepWhere(const std::vector<bool>& keep, std::vector<T>& items) {
  std::vector<T> kept;
  for (size_t i = 0; i < items.size(); ++i) {
    if (keep[i]) kept.push_back(items[i]);
  }
  items = std::move(kept);
}

std::vector<DataType> TypesOf(const std::vector<Node*>& ends) {
  std::vector<DataType> types;
  for (const Node* end : ends) types.push_back(end->attr("T").type());
  return types;
}

AttrValue ShapeList(absl::Span<const PartialShape> shapes) {
  AttrValue value;
  value.mutable_list();
  for (const PartialShape& shape : shapes) SetShape(*value.mutable_list()->add_shape(), shape);
  return value;
}

std::vector<PartialShape> DeclaredShapes(const CallSite& site) {
  std::vector<PartialShape> shapes;
  for (const auto& shape : site.node().attr(kResultShapesAttr).list().shape()) shapes.push_back(ShapeOf(shape));
  shapes.resize(site.node().attr(site.result_types_key()).list().type_size());
  return shapes;
}

}  // namespace

SiteEditor::SiteEditor(Rewriter& rw, const CallSite& site)
    : rw_(rw), site_(site), node_(site.node()), result_shapes_(DeclaredShapes(site)) {
  for (const tensorflow::NameAttrList& function : site.functions()) {
    bodies_.push_back(rw.graph().library().Find(function.name())->CopyBody());
    bodies_.back().graph->SetProducer(rw.graph().producer());
  }
  for (int index = 0; index < site.argument_count(); ++index) arguments_.push_back(site.argument(index));
}

int SiteEditor::AddArgument(std::string_view name, Output value, const PartialShape& shape) {
  const DataType dtype = *OutputType(value);
  for (FunctionBody& body : bodies_) body.arguments.push_back(&body.graph->Add(name, "_Arg").SetType("T", dtype));
  arguments_.push_back(value);
  SetArgumentShape(argument_count() - 1, shape);
  if (site_.is_loop()) {
    FunctionBody& body = bodies_[CallSite::kBody];
    Node& result = body.graph->Add(absl::StrCat(name, "/result"), "_Retval").SetType("T", dtype);
    result.AddInput(*body.arguments.back());
    body.results.push_back(&result);
    result_shapes_.push_back(shape);
  }
  return argument_count() - 1;
}

bool SiteEditor::IsInvariant(int index) const {
  if (!site_.is_loop()) return true;
  const FunctionBody& body = bodies_[CallSite::kBody];
  return OriginOf(body.results[index]->input(0)).node == body.arguments[index];
}

void SiteEditor::ReplaceArgument(int function, int index, Output value) {
  FunctionBody& body = bodies_[function];
  const bool hands_on = site_.is_loop() && function == CallSite::kBody && IsInvariant(index);
  body.arguments[index]->MoveReaders([&](int) { return value; });
  if (hands_on) body.results[index]->SetInput(0, *body.arguments[index]);
}

void SiteEditor::SetArgumentShape(int index, const PartialShape& shape) {
  for (FunctionBody& body : bodies_) {
    Node& argument = *body.arguments[index];
    shape ? void(argument.SetAttr(kOutputShapesAttr, ShapeList({shape}))) : argument.RemoveAttr(kOutputShapesAttr);
  }
}

bool SiteEditor::Commit() {
  const bool readers_moved = ReadInvariantsDirectly();
  const Needs needs = FindNeeds();
  for (size_t function = 0; function < bodies_.size(); ++function) {
    FunctionBody& body = bodies_[function];
    std::vector<Node*> unneeded;
    NodeMap<bool> needed = needs.nodes[function];
    for (size_t index = 0; index < body.arguments.size(); ++index)
      needed[*body.arguments[index]] = needs.arguments[index];
    for (Node& node : *body.graph) {
      if (!needed[node]) unneeded.push_back(&node);
    }
    KeepWhere(needs.arguments, body.arguments);
    if (!site_.is_loop() || function == CallSite::kBody) KeepWhere(needs.results, body.results);
    body.graph->interface().Clear();
    body.graph->RemoveAll(unneeded);
    body.graph->RepairColocation();
  }

  const int64_t edits = rw_.graph().edits();
  if (WriteFunctions() || result_shapes_ != DeclaredShapes(site_)) UpdateNode(needs);
  const auto is_pure = [&](const tensorflow::NameAttrList& function) {
    return !rw_.graph().library().Find(function.name())->signature().is_stateful();
  };
  const std::vector<tensorflow::NameAttrList> functions = site_.functions();
  if (node_.IsAnyOf({"While", "If", "Case"}) && std::all_of(functions.begin(), functions.end(), is_pure) &&
      rw_.effects().Of(node_) == Effect::kNone) {
    node_.SetOp(absl::StrCat("Stateless", node_.op()));
  }
  return readers_moved || rw_.graph().edits() != edits;
}

// What a loop hands back unchanged need not come through it, unless that puts the reader after an effect or in a
// branch.
bool SiteEditor::ReadInvariantsDirectly() {
  if (!site_.is_loop()) return false;
  const std::vector<int> ports = node_.ReadPorts();
  if (std::none_of(ports.begin(), ports.end(), [&](int port) { return IsInvariant(port); })) return false;
  if (rw_.effects().UpTo(node_) != Effect::kNone || rw_.conditions().IsConditional({node_, kControlPort})) return false;
  node_.MoveReaders([&](int port) { return IsInvariant(port) ? arguments_[port] : Output(node_, port); });
  return true;
}

SiteEditor::Needs SiteEditor::FindNeeds() {
  Needs needs{std::vector<NodeMap<bool>>(bodies_.size()), std::vector<bool>(arguments_.size()),
              std::vector<bool>(result_shapes_.size())};
  std::vector<std::pair<size_t, Node*>> pending;  // With the function that the node is in.
  const auto need_result = [&](int port) {
    needs.results[port] = true;
    if (site_.is_loop()) needs.arguments[port] = true;
    for (size_t function = site_.is_loop() ? CallSite::kBody : 0; function < bodies_.size(); ++function) {
      pending.emplace_back(function, bodies_[function].results[port]);
    }
  };

  for (int port : node_.ReadPorts()) need_result(port);
  for (size_t port = 0; port < result_shapes_.size(); ++port) {
    const bool reserved = site_.is_loop() && port <= kStepLimit &&
                          bodies_[CallSite::kBody].arguments[port]->attr("T").type() == tensorflow::DT_INT32;
    if (reserved || node_.listed()) need_result(port);
  }
  if (site_.is_loop()) pending.emplace_back(CallSite::kCondition, bodies_[CallSite::kCondition].results[0]);
  std::vector<NodeMap<int>> indices(bodies_.size());
  for (size_t function = 0; function < bodies_.size(); ++function) {
    const FunctionBody& body = bodies_[function];
    for (size_t index = 0; index < body.arguments.size(); ++index) indices[function][*body.arguments[index]] = index;
    for (const auto& [key, node] : body.control_results) pending.emplace_back(function, node);
    for (Node& node : *body.graph) {
      if (rw_.effects().Of(node) == Effect::kWrite) pending.emplace_back(function, &node);
    }
  }

  while (!pending.empty()) {
    const auto [function, node] = pending.back();
    pending.pop_back();
    if (std::exchange(needs.nodes[function][*node], true)) continue;
    for (const Output& edge : node->inputs()) pending.emplace_back(function, edge.node);
    for (const Output& edge : node->controls()) pending.emplace_back(function, edge.node);
    if (!node->Is("_Arg")) continue;
    needs.arguments[indices[function][*node]] = true;
    if (site_.is_loop()) need_result(indices[function][*node]);
  }
  return needs;
}

// Returns whether any function differs from what it was.
bool SiteEditor::WriteFunctions() {
  Library& library = rw_.graph().library();
  bool changed = false;
  for (size_t index = 0; index < bodies_.size(); ++index) {
    const Function& old = site_.function(index);
    const std::shared_ptr<const Function> draft = WriteFunction(old, bodies_[index], old.name());
    // The old one is written too, as its file may spell the same content with other bytes.
    if (draft->encoded() == WriteFunction(old, old.body(), old.name())->encoded()) continue;
    std::string name = NameAfterContent(*draft);
    std::shared_ptr<const Function> written = WriteFunction(old, bodies_[index], name);
    if (const Function* namesake = library.Find(name); !namesake) {
      library.Add(written);
    } else if (!(namesake->encoded() == written->encoded())) {
      name = library.FreeName(name);
      library.Add(WriteFunction(old, bodies_[index], name));
    }
    site_.SetFunction(index, name);
    changed = true;
  }
  return changed;
}

void SiteEditor::UpdateNode(const Needs& needs) {
  std::vector<Output> inputs, dropped;
  if (site_.first_argument() > 0) inputs.push_back(node_.input(0));
  for (size_t index = 0; index < arguments_.size(); ++index) {
    (needs.arguments[index] ? inputs : dropped).push_back(arguments_[index]);
  }
  for (const Output& input : dropped) {
    if (rw_.effects().UpTo(*input) != Effect::kNone || rw_.conditions().IsConditional(input)) rw_.WaitFor(node_, input);
  }
  node_.SetInputs(inputs);

  std::vector<int> new_ports;
  int kept = 0;
  for (bool needed : needs.results) new_ports.push_back(needed ? kept++ : -1);
  node_.MoveReaders([&](int port) { return Output(node_, new_ports[port]); });
  KeepWhere(needs.results, result_shapes_);
  node_.SetTypes(site_.argument_types_key(), TypesOf(bodies_.back().arguments));
  node_.SetTypes(site_.result_types_key(), TypesOf(bodies_.back().results));
  node_.SetAttr(kResultShapesAttr, ShapeList(result_shapes_));
  // These go by position, and TensorFlow does without them.
  for (std::string_view key : {"_output_shapes", "_num_original_outputs", "_read_only_resource_inputs"})
    node_.RemoveAttr(key);
  node_.SetOtherFields({});
  for (const Output& input : dropped) rw_.RemoveIfUnused(*input);
}

}  // namespace graph_transforms
