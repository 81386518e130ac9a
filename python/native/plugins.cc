// Makes transforms and rules of the functions that _plugins.py finds for a run.
#include "cc/pipeline/plugins.h"

#include <exception>

#include "absl/cleanup/cleanup.h"
#include "python/native/bindings.h"
#include "python/native/workbench.h"

namespace graph_transforms {
namespace {

// The pipeline copies and drops these without the GIL.
using Callable = std::shared_ptr<PyObject>;

Callable Share(py::object function) {
  return {function.release().ptr(), [](PyObject* object) {
            const GilHeld held;
            Py_DECREF(object);
          }};
}

py::object PluginFunction(const char* name) { return py::module_::import("graph_transforms._plugins").attr(name); }

// Runs `call` with the GIL. Its exception becomes an Error, which ignore_errors lets pass and which has the exception
// nested in it. Ctrl-C stays what it is.
void InPython(absl::FunctionRef<void()> call) {
  Workbench::WhileInPython([&] {
    const GilHeld held;
    try {
      call();
    } catch (py::error_already_set& raised) {
      if (raised.matches(PyExc_KeyboardInterrupt)) throw;
      const py::tuple arguments = py::make_tuple(raised.value(), raised.trace() ? raised.trace() : py::none());
      std::throw_with_nested(Failure(CallPython(PluginFunction("describe"), arguments).cast<std::string>()));
    }
  });
}

// Calls function(workbench, argument).
template <typename Argument>
void Lend(Rewriter& rw, Node* matched, const Callable& function, const Argument& argument) {
  const auto workbench = std::make_shared<BorrowedWorkbench>(rw, matched);
  absl::Cleanup end_on_failure = [&] { workbench->End(); };
  InPython([&] { CallPython(function.get(), py::make_tuple(std::shared_ptr<Workbench>(workbench), argument)); });
  std::move(end_on_failure).Cancel();
  workbench->End().FinishRule();
}

std::string_view Text(py::handle owner, const char* field, Plugins& plugins) {
  return plugins.Keep(owner.attr(field).cast<std::string>());
}

std::vector<std::string_view> Texts(py::handle owner, const char* field, Plugins& plugins) {
  std::vector<std::string_view> texts;
  for (std::string& text : owner.attr(field).cast<std::vector<std::string>>()) texts.push_back(plugins.Keep(text));
  return texts;
}

Parameter ParameterOf(py::handle declared, Plugins& plugins) {
  static const std::map<std::string_view, Parameter::Type> types = {{"str", Parameter::kString},
                                                                    {"int", Parameter::kInt},
                                                                    {"float", Parameter::kFloat},
                                                                    {"bool", Parameter::kBool},
                                                                    {"Path", Parameter::kFile}};
  Parameter parameter{Text(declared, "name", plugins), types.at(Text(declared, "type", plugins)),
                      Text(declared, "help", plugins)};
  if (!declared.attr("default").is_none()) parameter.Default(Text(declared, "default", plugins));
  parameter.required = declared.attr("required").cast<bool>();
  parameter.repeated = declared.attr("repeated").cast<bool>();
  return parameter.OneOf(Texts(declared, "choices", plugins));
}

void AddTransform(py::handle declared, Plugins& plugins) {
  Transform transform{Text(declared, "name", plugins), nullptr, Text(declared, "help", plugins)};
  for (const py::handle parameter : declared.attr("parameters")) transform.Takes(ParameterOf(parameter, plugins));
  transform.traits.lossy = declared.attr("lossy").cast<bool>();
  transform.run = [function = Share(declared.attr("call")), parameters = transform.parameters](
                      TransformFuncContext& context, Rewriter& rw) {
    std::map<std::string_view, std::vector<std::string>> given;
    for (const Parameter& parameter : parameters) given[parameter.name] = context.Strings(parameter.name);
    Lend(rw, nullptr, function, given);
  };
  plugins.transforms.insert_or_assign(transform.name, transform);
}

void AddRule(py::handle declared, Plugins& plugins) {
  const std::string_view name = Text(declared, "name", plugins);
  const auto apply = [name, function = Share(declared.attr("call"))](Node& node, Rewriter& rw) {
    const std::string_view node_name = node.name();
    try {
      Lend(rw, &node, function, node.id());
    } catch (const Error& error) {
      std::throw_with_nested(error.Within(absl::StrCat("rule ", name, ", at node '", node_name, "'")));
    }
  };
  plugins.AddRule({name, Texts(declared, "ops", plugins), Text(declared, "help", plugins), apply},
                  declared.attr("standalone").cast<bool>());
}

void LoadPlugins(const std::vector<Path>& files, Plugins& plugins) {
  InPython([&] {
    py::list paths;
    for (const Path& file : files) paths.append(py::bytes(file.native()));
    const py::tuple found = CallPython(PluginFunction("for_run"), py::make_tuple(paths));
    for (const py::handle declared : found[0])
      (py::hasattr(declared, "ops") ? AddRule : AddTransform)(declared, plugins);
    for (const py::handle file : found[1]) plugins.files.emplace_back(file.cast<std::string>());
  });
}

}  // namespace

void BindPlugins() { load_plugins = LoadPlugins; }

}  // namespace graph_transforms
