// The module graph_transforms._native. Reports cross as JSON, and no work is done while holding the GIL.
#include <sys/syscall.h>
#include <unistd.h>

#include "cc/cli/programs.h"
#include "cc/cli/report_text.h"
#include "cc/cli/terminal.h"
#include "cc/inspect/summary.h"
#include "cc/io/destination.h"
#include "cc/io/read_model.h"
#include "cc/io/tracing.h"
#include "cc/pipeline/report_file.h"
#include "cc/pipeline/transform_graph.h"
#include "cc/runtime/interrupt.h"
#include "cc/runtime/kernels.h"
#include "cc/runtime/runner.h"
#include "python/native/bindings.h"

namespace graph_transforms {
namespace {

// The exception of a Python transform that led to this error, if one did.
py::object CauseOf(const std::exception& error) try {
  std::rethrow_if_nested(error);
  return {};
} catch (const py::error_already_set& raised) {
  if (raised.trace()) PyException_SetTraceback(raised.value().ptr(), raised.trace().ptr());
  return raised.value();
} catch (const std::exception& inner) {
  return CauseOf(inner);
}

// ValueError or RuntimeError, with TensorFlow's status code as `error_code`.
void RaiseInPython(std::exception_ptr thrown) try { std::rethrow_exception(thrown); } catch (const Error& error) {
  const py::handle type = error.code() == absl::StatusCode::kInvalidArgument ? PyExc_ValueError : PyExc_RuntimeError;
  const py::object exception = type(PrintableError(error.what()));
  exception.attr("error_code") = static_cast<int>(error.code());
  if (const py::object cause = CauseOf(error)) exception.attr("__cause__") = cause;
  py::set_error(type, exception);
}

// Raises KeyboardInterrupt after Ctrl-C. Python runs its handlers of signals only in the main thread.
void RunSignalHandlers() {
  if (syscall(SYS_gettid) != getpid()) return;
  const GilHeld held;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void Log(const char* level, const std::vector<std::string>& lines) {
  for (const std::string& line : lines) {
    py::module_::import("logging").attr("getLogger")("graph_transforms").attr(level)("%s", Printable(line));
  }
}

py::bytes TransformBuffer(const py::buffer& graph, const std::string& inputs, const std::string& outputs,
                          const std::string& transforms, Report& report) {
  const auto contiguous = py::reinterpret_steal<py::object>(PyMemoryView_GetContiguous(graph.ptr(), PyBUF_READ, 'C'));
  if (!contiguous) throw py::error_already_set();
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(contiguous.ptr());
  const Blob bytes = Blob::View({static_cast<const char*>(buffer.buf), static_cast<size_t>(buffer.len)});
  return ToBytes([&] { return TransformGraph(bytes, inputs, outputs, transforms, report); });
}

py::bytes TransformGraphWithStringInputs(const py::buffer& graph, const std::string& inputs, const std::string& outputs,
                                         const std::string& transforms) {
  Report report;
  const py::bytes result = TransformBuffer(graph, inputs, outputs, transforms, report);
  Log("info", report.notes);
  Log("warning", report.warnings);
  return result;
}

std::string SummarizeToJson(const std::string& path, const std::string& signature,
                            const std::vector<std::string>& tags) {
  const QuietTensorFlow quiet;
  std::string json;
  WatchingInputs([&] {
    DanglingEdges dangling;
    const Model model = ReadModelToSummarize(path, signature, tags, dangling);
    json = ToJson(Summarize(model, dangling));
  });
  return json;
}

std::vector<py::bytes> ListFilesRead(const Request& request) {
  std::vector<Path> files;
  {
    const GilReleased released;
    files = FilesReadBy(request);
  }
  std::vector<py::bytes> names;
  for (const Path& file : files) names.emplace_back(file.native());
  return names;
}

// The arguments of each Option in _arguments.py.
py::list DescribeOptions() {
  // In the order of Option::Variable and of Option::Kind.
  constexpr const char* kTypes[] = {"bool", "bool", "number", "string", "strings"};
  constexpr const char* kKinds[] = {"plain", "comma_list", "space_list",  "choice",
                                    "file",  "checkpoint", "path_of_run", "display"};
  Options defaults;
  py::list rows;
  for (const Option& option : OptionTable(defaults)) {
    const py::object value = std::visit([](auto* variable) { return py::cast(*variable); }, option.variable);
    rows.append(py::make_tuple(option.name, kTypes[option.variable.index()], kKinds[option.kind], value,
                               option.placeholder, option.help));
  }
  return rows;
}

// Returns the report, and what the command would print.
std::pair<std::string, std::string> TransformAndDescribe(Request request) {
  if (!request.quiet) request.show_progress = ProgressBar();
  const Report report = TransformFile(request);
  return {ToJson(report), RunText(report, request)};
}

std::optional<std::string> TraceInPython(const Path& model, const Path& folder) {
  const GilHeld held;
  const py::object trace = py::module_::import("graph_transforms._sources").attr("trace");
  return CallPython(trace, py::make_tuple(py::bytes(model.native()), py::bytes(folder.native())))
      .cast<std::optional<std::string>>();
}

std::string ReportPage(const std::string& json) {
  const GilHeld held;
  return py::module_::import("graph_transforms._page").attr("run_page")(json).cast<std::string>();
}

}  // namespace

py::bytes ToBytes(absl::FunctionRef<Rope()> encode) {
  Rope encoded;
  {
    const GilReleased released;
    encoded = encode();
  }
  const auto result = py::reinterpret_steal<py::bytes>(PyBytes_FromStringAndSize(nullptr, encoded.size()));
  if (!result) throw py::error_already_set();
  const GilReleased released;
  encoded.CopyTo(PyBytes_AS_STRING(result.ptr()));
  return result;
}

// For _runner.py.
extern "C" [[gnu::visibility("default")]] void graph_transforms_serve_sessions() { ServeSessions(); }

PYBIND11_MODULE(_native, module) {
  check_for_interrupt = RunSignalHandlers;
  module.def("set_runner_command", SetRunnerCommand);
  py::register_local_exception_translator(RaiseInPython);
  make_report_page = ReportPage;
  trace_in_python = TraceInPython;
  module.def("TransformGraphWithStringInputs", TransformGraphWithStringInputs, py::arg("graph"), py::arg("inputs"),
             py::arg("outputs"), py::arg("transforms"),
             "Applies transforms to a serialised GraphDef. `inputs` and `outputs` are names separated by commas.");

  py::class_<Request>(module, "Request", py::module_local())
      .def(py::init())
      .def("set", [](Request& request, const std::string& name,
                     const std::string& value) { FindOption(OptionTable(request), name).Set(value); })
      .def_readwrite("transforms_folder", &Request::transforms_folder)
      .def_readwrite("always_try_to_verify", &Request::always_try_to_verify);
  module.def("option_table", DescribeOptions);
  module.def("transform_file", TransformAndDescribe, WithoutGil());
  module.def("transform_file_to_bytes", [](const Request& request) {
    Report report;
    py::bytes result;
    WatchingInputs([&] { result = ToBytes([&] { return TransformFileToGraphDef(request, report); }); });
    return std::pair(result, ToJson(report));
  });
  module.def("transform_bytes", [](const py::buffer& graph, const std::string& outputs, const std::string& transforms) {
    Report report;
    const py::bytes result = TransformBuffer(graph, "", outputs, transforms, report);
    return std::pair(result, ToJson(report));
  });
  module.def(
      "summarize",
      [](const std::string& path, const std::string& signature, const std::string& tags) {
        return SummarizeToJson(path, signature, SplitNames(tags));
      },
      WithoutGil());
  module.def("needs_tracing", [](const std::string& path) { return NeedsTracing(path); });
  module.def("files_read_by", ListFilesRead);
  module.def(
      "recover_from_killed_runs", [](const std::string& folder) { RecoverFromKilledRuns(folder); }, WithoutGil());
  module.def(
      "move_into_place",
      [](const std::string& result, const std::string& destination) { MoveIntoPlace(result, destination); },
      WithoutGil());

  BindValues(module);
  BindGraph(module);
  BindModel(module);
  BindPlugins();

  module.def("transform_graph", ParseFlagsAndTransformGraph, WithoutGil());
  module.def("summarize_graph", ParseFlagsAndSummarizeGraph, WithoutGil());
  module.def("benchmark_model", ParseFlagsAndBenchmarkModel, WithoutGil());
  module.def("compare_graphs", ParseFlagsAndCompareGraphs, WithoutGil());
  module.def("strip_pruning_vars", ParseFlagsAndStripPruningVars, WithoutGil());
}

}  // namespace graph_transforms
