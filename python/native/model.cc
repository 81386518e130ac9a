// A model that stays open between calls. _model.py wraps it.
#include "cc/pipeline/editable_model.h"
#include "python/native/bindings.h"
#include "python/native/values.h"
#include "python/native/workbench.h"

namespace graph_transforms {
namespace {

class ModelWorkbench : public Workbench {
 public:
  template <typename... Arguments>
  explicit ModelWorkbench(Arguments&&... arguments) : model(std::forward<Arguments>(arguments)...) {}

  Editor& editor() override { return model.editor(); }
  void Edit(Intent intent, absl::FunctionRef<void(Editor&)> edit) override { model.Edit(edit, intent == kNewResults); }
  bool is_borrowed() const override { return false; }

  EditableModel model;
};

using Lock = Workbench::Lock;
using NamedTensors = std::vector<std::pair<std::string, TensorId>>;

std::shared_ptr<ModelWorkbench> Load(const Request& request, std::string graph_def) {
  return std::make_shared<ModelWorkbench>(request, Blob(std::move(graph_def)));
}

// One lock at a time, so that two threads may connect the same models in either order.
std::shared_ptr<ModelWorkbench> ConnectModels(ModelWorkbench& first, ModelWorkbench& second,
                                              const std::map<std::string, std::string>& links, const Request& request) {
  const auto part_of = [&](ModelWorkbench& w) {
    const Lock lock(w);
    return w.model.ToPart(request);
  };
  EditableModel::Part front = part_of(first), back = part_of(second);
  return std::make_shared<ModelWorkbench>(std::move(front), std::move(back), links);
}

void AcceptChanges(ModelWorkbench& w) { w.model.AcceptChanges(); }
std::string Apply(ModelWorkbench& w, const Request& request) { return ToJson(w.model.Transform(request)); }
std::string Save(ModelWorkbench& w, const Request& request) { return ToJson(w.model.Save(request)); }
std::string Describe(ModelWorkbench& w) { return ToJson(w.model.Describe()); }

void SetOutputs(ModelWorkbench& w, const NamedTensors& outputs) {
  std::vector<std::pair<std::string, Output>> tensors;
  for (const auto& [key, id] : outputs) tensors.emplace_back(key, w.TensorOf(id));
  w.model.SetOutputs(tensors);
}

Feeds Run(ModelWorkbench& w, const Feeds& feeds, const std::vector<std::string>& outputs) {
  Feeds results = w.model.Run(feeds, outputs);
  for (auto& [name, value] : results) value = InMemory(value, /*copy=*/false);
  return results;
}

py::bytes ToGraphDef(ModelWorkbench& w) {
  return ToBytes([&] {
    const Lock lock(w);
    return w.model.ToGraphDef();
  });
}

}  // namespace

void BindModel(py::module_& module) {
  py::class_<ModelWorkbench, Workbench, std::shared_ptr<ModelWorkbench>>(module, "Model", py::module_local())
      .def("accept_changes", Locked(AcceptChanges))
      .def("transform", Locked(Apply))
      .def("save", Locked(Save))
      .def("describe", Locked(Describe))
      .def("set_outputs", Locked(SetOutputs))
      .def("run", Locked(Run))
      .def("to_graph_def", ToGraphDef)
      .def("connect", ConnectModels, WithoutGil());
  module.def("load", Load, WithoutGil());
}

}  // namespace graph_transforms
