"""The options of a run. tools/write_options.py writes this file from cc/pipeline/options.h."""
# ruff: noqa: E501
# fmt: off

from collections.abc import Iterable
from typing import Literal, TypedDict

from graph_transforms._arguments import Batches, Names, Option, StrPath


class Options(TypedDict, total=False):
    """What decides the result for one model."""

    inputs: Names
    outputs: Names
    input_shape: Names
    transforms: Names
    signature: str | None
    tags: Names
    input_checkpoint: StrPath | None
    moving_averages: bool
    output_format: Literal["graph_def", "saved_model"]
    output_as_text: bool
    inline_weights: bool
    verify: bool | None
    verify_inputs: StrPath | None
    verify_tolerance: float | None
    calibration_inputs: StrPath | Batches | None
    load_library: StrPath | Iterable[StrPath]
    plugin: StrPath | Iterable[StrPath]


class RunOptions(Options, total=False):
    """The keywords of `transform_file`."""

    report: StrPath | None
    explain: bool
    quiet: bool


OPTIONS = {option.name: option for option in (
    Option('in_graph', 'string', 'path_of_run', '', 'MODEL', 'a GraphDef (binary or text), a SavedModel folder, a checkpoint, or a Keras file'),
    Option('out_graph', 'string', 'path_of_run', '', 'PATH', 'where the result goes; it is replaced only by a whole result'),
    Option('inputs', 'strings', 'comma_list', [], 'A,B', "the tensors that will be fed, each as TENSOR or KEY=TENSOR (default: the signature's, or every placeholder)"),
    Option('outputs', 'strings', 'comma_list', [], 'C,D', "the tensors that will be fetched, likewise (default: the signature's, or the likely ones)"),
    Option('input_shape', 'strings', 'plain', [], 'NAME:1,224,224,3', 'pins the shape of an input, where -1 stays free; may repeat'),
    Option('transforms', 'string', 'space_list', 'optimize_for_inference', 'LIST', 'the transforms to apply, in order (default: optimize_for_inference)'),
    Option('signature', 'string', 'plain', '', 'KEY', "a SavedModel's signature (default: serving_default, or the only one)"),
    Option('tags', 'strings', 'comma_list', [], 'A,B', "the tags of a SavedModel's graph (default: serve, or the only graph)"),
    Option('input_checkpoint', 'string', 'checkpoint', '', 'PREFIX', 'the checkpoint that has the weights of a graph file'),
    Option('moving_averages', 'bool', 'plain', False, '', "takes each weight's exponential moving average, where the checkpoint has one"),
    Option('output_format', 'string', 'choice', 'graph_def', 'graph_def|saved_model', 'what to write (default: graph_def); a saved_model keeps all signatures'),
    Option('output_as_text', 'bool', 'plain', False, '', 'writes the GraphDef as text'),
    Option('inline_weights', 'bool', 'plain', False, '', "keeps a SavedModel's weights in its graph, and not in variables/"),
    Option('verify', 'bool', 'plain', None, '', 'runs the model before and after, and fails if the results differ or cannot be compared (default: tried after optimize_for_inference or a lossy transform)'),
    Option('verify_inputs', 'string', 'file', '', 'FILE.npz', 'verifies on these inputs instead of made-up ones'),
    Option('verify_tolerance', 'number', 'plain', None, 'X', 'the relative error allowed (default: by the narrowest type computed, 0.001 for float32; after a lossy transform 0.25, or a larger max_error)'),
    Option('calibration_inputs', 'string', 'file', '', 'FILE.npz', 'real inputs, from which quantization takes its ranges; or a folder with an .npz for each batch'),
    Option('load_library', 'strings', 'file', [], 'FILE', 'loads a library of custom ops first; may repeat'),
    Option('plugin', 'strings', 'file', [], 'FILE.py', 'adds the transforms and rules of a Python file; may repeat'),
    Option('report', 'string', 'path_of_run', '', 'FILE', 'also writes what the run did, to a .json file or an .html page'),
    Option('explain', 'bool', 'display', False, '', 'lists each rewrite that was declined, with its node and reason'),
    Option('quiet', 'bool', 'display', False, '', 'prints only warnings and errors'),
)}
