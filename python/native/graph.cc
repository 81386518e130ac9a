// Reading and editing a graph through the ids of its nodes. _graph.py makes handles of them.
#include <algorithm>

#include "cc/graph/writer.h"
#include "python/native/bindings.h"
#include "python/native/values.h"
#include "python/native/workbench.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace graph_transforms {
namespace {

using GivenOperand = std::variant<TensorId, Tensor>;

template <typename Tensors>
std::vector<TensorId> IdsOf(const Tensors& tensors) {
  std::vector<TensorId> ids;
  for (const Output& tensor : tensors) ids.push_back(IdOf(tensor));
  return ids;
}

// Nodes

std::vector<int> NodesWithOps(Workbench& w, const std::optional<std::vector<std::string>>& ops) {
  std::vector<int> ids;
  for (const Node& node : w.graph()) {
    if (!ops || std::count(ops->begin(), ops->end(), node.op()) > 0) ids.push_back(node.id());
  }
  return ids;
}

int NodeNamed(Workbench& w, const std::string& name) {
  if (const Node* node = w.graph().Find(name)) return node->id();
  throw NotFound("there is no node '", name, "'.", w.graph().NearestNames(name));
}

TensorId TensorNamed(Workbench& w, const std::string& name) {
  const TensorName tensor = TensorName::Parse(name);
  return IdOf(w.TensorOf({NodeNamed(w, std::string(tensor.node)), tensor.port}));
}

std::vector<TensorId> ListedTensors(Workbench& w, bool inputs) {
  std::vector<Output> tensors = w.graph().interface().Tensors(inputs ? Interface::kInputs : Interface::kOutputs);
  const auto has_no_value = [](Output tensor) { return OutputCount(*tensor) == 0; };
  tensors.erase(std::remove_if(tensors.begin(), tensors.end(), has_no_value), tensors.end());
  return IdsOf(tensors);
}

size_t Size(Workbench& w) { return w.graph().size(); }
bool Has(Workbench& w, int id) { return w.graph().FindById(id); }
std::string Name(Workbench& w, int id) { return std::string(w.NodeOf(id).name()); }
std::string Device(Workbench& w, int id) { return std::string(w.NodeOf(id).device()); }
int CountOutputs(Workbench& w, int id) { return VisibleOutputCount(w.NodeOf(id)); }

std::string OpName(Workbench& w, int id) {
  const Node& node = w.NodeOf(id);
  return std::string(w.editor().Hides(node) ? "Placeholder" : node.op());
}

std::vector<TensorId> Edges(Workbench& w, int id, bool controls) {
  const Node& node = w.NodeOf(id);
  return w.editor().Hides(node) ? std::vector<TensorId>() : IdsOf(controls ? node.controls() : node.inputs());
}

// A Const's value is left to ValueOf, which need not copy it.
std::map<std::string, AttrValue> Attrs(Workbench& w, int id) {
  const Node& node = w.NodeOf(id);
  std::map<std::string, AttrValue> attrs;
  for (const Attr* attr : node.attrs()) {
    if (!node.Is("Const") || attr->key != kValueAttr) attrs.emplace(attr->key, node.CopyAttrWithContent(*attr));
  }
  if (const OpDef* def = node.op_info().signature()) {
    for (const OpDef::AttrDef& declared : def->attr()) {
      if (declared.has_default_value()) attrs.emplace(declared.name(), declared.default_value());
    }
  }
  return attrs;
}

// Tensors

std::string Spelling(Workbench& w, TensorId id) { return SpellEdge({w.NodeOf(id.first), id.second}); }
bool HoldsScalar(Workbench& w, TensorId id, double value) { return IsScalar(w.TensorOf(id), value); }

std::optional<std::string> Dtype(Workbench& w, TensorId id) {
  const std::optional<DataType> dtype = OutputType(w.TensorOf(id));
  return dtype ? std::optional(PythonTypeName(*dtype)) : std::nullopt;
}

std::optional<std::vector<int64_t>> Shape(Workbench& w, TensorId id) {
  const PartialShape shape = w.editor().rw().shapes().Of(w.TensorOf(id));
  return shape ? std::optional(std::vector(shape->begin(), shape->end())) : std::nullopt;
}

std::optional<Tensor> ValueOf(Workbench& w, TensorId id) {
  const std::optional<Tensor> value = ConstantOf(w.TensorOf(id));
  return value ? std::optional(InMemory(*value, /*copy=*/w.is_borrowed())) : std::nullopt;
}

// As (reader, slot), in an order that edits do not shuffle.
std::vector<std::pair<int, int>> Uses(Workbench& w, TensorId id) {
  std::vector<std::pair<int, int>> uses;
  for (const Use& use : w.TensorOf(id)->uses()) {
    if (use.port == id.second) uses.emplace_back(use.reader->id(), use.slot);
  }
  std::sort(uses.begin(), uses.end());
  return uses;
}

// Edits

Operand OperandOf(Workbench& w, const GivenOperand& given) {
  const TensorId* id = std::get_if<TensorId>(&given);
  return id ? Operand(w.TensorOf(*id)) : Operand(std::get<Tensor>(given));
}

int Add(Workbench& w, const std::string& op, const std::vector<GivenOperand>& inputs,
        const std::map<std::string, AttrValue>& attrs, const std::string& name) {
  std::vector<Operand> operands;
  for (const GivenOperand& input : inputs) operands.push_back(OperandOf(w, input));
  int id;
  w.Edit(Workbench::kSameResults, [&](Editor& editor) { id = editor.Add(op, operands, attrs, name).id(); });
  return id;
}

int AddConst(Workbench& w, const Tensor& value, const std::string& name) {
  int id;
  w.Edit(Workbench::kSameResults, [&](Editor& editor) { id = editor.AddConst(value, name).id(); });
  return id;
}

void Replace(Workbench& w, TensorId old, const GivenOperand& replacement) {
  w.Edit(Workbench::kSameResults, [&](Editor& editor) { editor.Replace(w.TensorOf(old), OperandOf(w, replacement)); });
}

void SetInput(Workbench& w, int id, int slot, const GivenOperand& input) {
  w.Edit(Workbench::kSameResults, [&](Editor& editor) { editor.SetInput(w.NodeOf(id), slot, OperandOf(w, input)); });
}

void SetAttr(Workbench& w, int id, const std::string& key, const AttrValue& value) {
  w.Edit(Workbench::kSameResults, [&](Editor& editor) { editor.SetAttr(w.NodeOf(id), key, value); });
}

void SetValue(Workbench& w, TensorId id, const Tensor& value) {
  w.Edit(Workbench::kNewResults, [&](Editor& editor) { editor.SetValue(w.TensorOf(id), value); });
}

void Rename(Workbench& w, int id, const std::string& name) {
  w.Edit(Workbench::kSameResults, [&](Editor& editor) { editor.Rename(w.NodeOf(id), name); });
}

void Remove(Workbench& w, int id) {
  w.Edit(Workbench::kSameResults, [&](Editor& editor) { editor.Remove(w.NodeOf(id)); });
}

void Decline(Workbench& w, int id, const std::string& reason) { w.editor().rw().Decline(w.NodeOf(id), reason); }

}  // namespace

void BindGraph(py::module_& module) {
  py::class_<Workbench, std::shared_ptr<Workbench>>(module, "Workbench", py::module_local())
      .def("nodes", Locked(NodesWithOps))
      .def("node", Locked(NodeNamed))
      .def("tensor", Locked(TensorNamed))
      .def("listed", Locked(ListedTensors))
      .def("size", Locked(Size))
      .def("has", Locked(Has))
      .def("name", Locked(Name))
      .def("op", Locked(OpName))
      .def("device", Locked(Device))
      .def("output_count", Locked(CountOutputs))
      .def("edges", Locked(Edges))
      .def("attrs", Locked(Attrs))
      .def("spelling", Locked(Spelling))
      .def("is_scalar", Locked(HoldsScalar))
      .def("dtype", Locked(Dtype))
      .def("shape", Locked(Shape))
      .def("value", Locked(ValueOf))
      .def("uses", Locked(Uses))
      .def("add", Locked(Add))
      .def("constant", Locked(AddConst))
      .def("replace", Locked(Replace))
      .def("set_input", Locked(SetInput))
      .def("set_attr", Locked(SetAttr))
      .def("set_value", Locked(SetValue))
      .def("rename", Locked(Rename))
      .def("remove", Locked(Remove))
      .def("decline", Locked(Decline));
}

}  // namespace graph_transforms
