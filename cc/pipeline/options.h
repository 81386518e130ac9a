// The options of a run, declared once. The flags and their help, the keywords of transform_file, the flags and manifest
// keys of export_graphs and what decides whether a model is up to date all come from the table below.
//
// To add one, give it a field and a row, and bring the Python package's copy of the table up to date:
//
//   tools/run python tools/write_options.py
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/pipeline/option.h"

namespace graph_transforms {

struct Options {
  std::string in_graph;
  std::string out_graph;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> input_shape;
  std::string transforms = "optimize_for_inference";
  std::string signature;
  std::vector<std::string> tags;
  std::string input_checkpoint;
  bool moving_averages = false;
  std::string output_format = "graph_def";
  bool output_as_text = false;
  bool inline_weights = false;
  // Unset when the user said nothing, which leaves the choice to the run. The batch export leaves it unset too, and
  // sets Request::always_try_to_verify.
  std::optional<bool> verify;
  std::string verify_inputs;
  std::optional<double> verify_tolerance;
  std::string calibration_inputs;
  std::vector<std::string> load_library;
  std::vector<std::string> plugin;
  std::string report;
  bool explain = false;
  bool quiet = false;
};

inline constexpr std::string_view kSignatureHelp =
    "a SavedModel's signature (default: serving_default, or the only one)";
inline constexpr std::string_view kTagsHelp = "the tags of a SavedModel's graph (default: serve, or the only graph)";

// The rows point into `o`.
inline std::vector<Option> OptionTable(Options& o) {
  return {
      {"in_graph", &o.in_graph, "MODEL",
       "a GraphDef (binary or text), a SavedModel folder, a checkpoint, or a Keras file", Option::kPathOfRun},
      {"out_graph", &o.out_graph, "PATH", "where the result goes; it is replaced only by a whole result",
       Option::kPathOfRun},
      {"inputs", &o.inputs, "A,B",
       "the tensors that will be fed, each as TENSOR or KEY=TENSOR (default: the signature's, or every placeholder)",
       Option::kCommaList},
      {"outputs", &o.outputs, "C,D",
       "the tensors that will be fetched, likewise (default: the signature's, or the likely ones)", Option::kCommaList},
      {"input_shape", &o.input_shape, "NAME:1,224,224,3",
       "pins the shape of an input, where -1 stays free; may repeat"},
      {"transforms", &o.transforms, "LIST", "the transforms to apply, in order (default: optimize_for_inference)",
       Option::kSpaceList},
      {"signature", &o.signature, "KEY", kSignatureHelp},
      {"tags", &o.tags, "A,B", kTagsHelp, Option::kCommaList},
      {"input_checkpoint", &o.input_checkpoint, "PREFIX", "the checkpoint that has the weights of a graph file",
       Option::kCheckpoint},
      {"moving_averages", &o.moving_averages, "",
       "takes each weight's exponential moving average, where the checkpoint has one"},
      {"output_format", &o.output_format, "graph_def|saved_model",
       "what to write (default: graph_def); a saved_model keeps all signatures", Option::kChoice},
      {"output_as_text", &o.output_as_text, "", "writes the GraphDef as text"},
      {"inline_weights", &o.inline_weights, "", "keeps a SavedModel's weights in its graph, and not in variables/"},
      {"verify", &o.verify, "",
       "runs the model before and after, and fails if the results differ or cannot be compared (default: tried after "
       "optimize_for_inference or a lossy transform)"},
      {"verify_inputs", &o.verify_inputs, "FILE.npz", "verifies on these inputs instead of made-up ones",
       Option::kFile},
      {"verify_tolerance", &o.verify_tolerance, "X",
       "the relative error allowed (default: by the narrowest type computed, 0.001 for float32; after a lossy "
       "transform 0.25, or a larger max_error)"},
      {"calibration_inputs", &o.calibration_inputs, "FILE.npz",
       "real inputs, from which quantization takes its ranges; or a folder with an .npz for each batch", Option::kFile},
      {"load_library", &o.load_library, "FILE", "loads a library of custom ops first; may repeat", Option::kFile},
      {"plugin", &o.plugin, "FILE.py", "adds the transforms and rules of a Python file; may repeat", Option::kFile},
      {"report", &o.report, "FILE", "also writes what the run did, to a .json file or an .html page",
       Option::kPathOfRun},
      {"explain", &o.explain, "", "lists each rewrite that was declined, with its node and reason", Option::kDisplay},
      {"quiet", &o.quiet, "", "prints only warnings and errors", Option::kDisplay},
  };
}

}  // namespace graph_transforms
