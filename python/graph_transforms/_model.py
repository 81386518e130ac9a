"""A model in memory."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Literal

from numpy.typing import ArrayLike

from graph_transforms import _plugins
from graph_transforms._arguments import Batches, Names, StrPath
from graph_transforms._calibration import as_path
from graph_transforms._graph import Graph
from graph_transforms._handles import Node, Tensor
from graph_transforms._loader import native
from graph_transforms._sources import readable
from graph_transforms._transform import native_request
from graph_transforms._values import Array, to_array, to_value
from graph_transforms._wording import cautions, printable
from graph_transforms.report import Report

if TYPE_CHECKING:
    from tensorflow.core.framework.graph_pb2 import GraphDef

TensorLike = Tensor | Node | str


class Model(Graph):
    """A frozen graph with its signatures, tables and assets; `load` makes one. Threads that share it take turns."""

    _workbench: native.Model

    def __init__(self, workbench: native.Model) -> None:
        if not isinstance(workbench, native.Model):
            raise TypeError("a Model comes from graph_transforms.load()")
        super().__init__(workbench)

    def transform(
        self, *transforms: str | Callable[..., None], calibration_inputs: StrPath | Batches | None = None
    ) -> Report:
        """Applies transforms, written as for --transforms or given as decorated functions, and reports on them.

        If one fails, the model is as it was before the call. They are verified when the model is saved.
        """
        names = [each if isinstance(each, str) else _plugins.declaration_of(each).name for each in transforms]
        with as_path(calibration_inputs) as path:
            request = native_request(transforms=names, calibration_inputs=path)
            _plugins.add_to_next_run([_plugins.declaration_of(each) for each in transforms if callable(each)])
            return Report.from_json(self._workbench.transform(request))

    def set_outputs(self, *outputs: TensorLike, **keyed: TensorLike) -> None:
        """Chooses new outputs, and removes what they do not need. Of several signatures, the default one stays."""
        pairs = [*(("", each) for each in outputs), *keyed.items()]
        self._workbench.set_outputs([(key, self._find(each)._id) for key, each in pairs])

    def accept_changes(self) -> None:
        """Says that the last `transform` call, or the edits since then, are meant to change the results."""
        self._workbench.accept_changes()

    def connect(self, other: Model, inputs: Mapping[str, str] | None = None, *, verify: bool | None = None) -> Model:
        """Returns a new model, in which this one's outputs feed the inputs of `other`. The ends left over are its own.

        `inputs` has, for an input of `other`, the output that feeds it. Without it, the only output feeds the only
        input, or else equal keys pair up. Changes to either model are verified first, as by `save`.
        """
        if not isinstance(other, Model):
            raise TypeError(f"expected a Model, not {type(other).__name__}; load() it first")
        return Model(self._workbench.connect(other._workbench, dict(inputs or {}), native_request(verify=verify)))

    def run(
        self,
        inputs: Mapping[TensorLike, ArrayLike] | Mapping[str, ArrayLike] | ArrayLike | None = None,
        outputs: TensorLike | Iterable[TensorLike] = (),
    ) -> dict[str, Array]:
        """Runs the model on the CPU, and returns its outputs, or any tensors, by name.

        `inputs` has an array for each input, or is the array for the only one.
        """
        if inputs is None or isinstance(inputs, Mapping):
            given = {self._find(key): value for key, value in (inputs or {}).items()}
        else:
            given = {self._only_input(): inputs}
        feeds = [(tensor.name, to_value(value, tensor.dtype)) for tensor, value in given.items()]
        wanted = [outputs] if isinstance(outputs, TensorLike) else outputs
        results = self._workbench.run(feeds, [self._find(each).name for each in wanted])
        return {name: to_array(value).copy() for name, value in results}

    def save(
        self,
        out_graph: StrPath,
        *,
        output_format: Literal["graph_def", "saved_model"] = "graph_def",
        output_as_text: bool = False,
        inline_weights: bool = False,
        verify: bool | None = None,
        verify_inputs: StrPath | None = None,
        verify_tolerance: float | None = None,
        report: StrPath | None = None,
    ) -> Report:
        """Verifies the changes since loading, writes the model, and reports on all of that. The model stays open.

        The keywords are those of `transform_file`. A mismatch raises RuntimeError, and nothing is written.
        """
        request = native_request(
            out_graph=out_graph,
            output_format=output_format,
            output_as_text=output_as_text,
            inline_weights=inline_weights,
            verify=verify,
            verify_inputs=verify_inputs,
            verify_tolerance=verify_tolerance,
            report=report,
        )
        result = Report.from_json(self._workbench.save(request))
        for caution in cautions(result.verification, result.warnings):
            logging.getLogger("graph_transforms").warning("%s", printable(caution))
        return result

    def to_graph_def(self) -> GraphDef:
        """A copy of the graph as it is now, not verified."""
        from tensorflow.core.framework.graph_pb2 import GraphDef

        return GraphDef.FromString(self._workbench.to_graph_def())

    def _find(self, given: TensorLike) -> Tensor:
        return self.tensor(given) if isinstance(given, str) else self._tensor(given)

    def _only_input(self) -> Tensor:
        inputs = [each for each in self.inputs if each.node.op != "PlaceholderWithDefault"] or list(self.inputs)
        if len(inputs) != 1:
            raise ValueError(f"give a dict with an array for each input: {[each.name for each in inputs]}")
        return inputs[0]

    def __repr__(self) -> str:
        try:
            inputs, outputs = ([each.name for each in tensors] for tensors in (self.inputs, self.outputs))
            return f"<Model of {self._workbench.size():,} nodes, from {inputs} to {outputs}>"
        except RuntimeError:
            return "<Model, busy>"

    def _repr_html_(self) -> str:
        from graph_transforms import _page

        ends = [("input", each) for each in self.inputs] + [("output", each) for each in self.outputs]
        rows = [(role, each.name, each.dtype, each.shape) for role, each in ends]
        return "".join(_page.fragment(_page.model_body(Report.from_json(self._workbench.describe()), rows)))


def load(
    in_graph: StrPath | GraphDef | object,
    *,
    inputs: Names = (),
    outputs: Names = (),
    input_shape: Names = (),
    signature: str | None = None,
    tags: Names = (),
    input_checkpoint: StrPath | None = None,
    moving_averages: bool = False,
    load_library: StrPath | Iterable[StrPath] = (),
    plugin: StrPath | Iterable[StrPath] = (),
) -> Model:
    """Reads and freezes whatever `transform_file` takes, or a GraphDef. The keywords are those of `transform_file`.

    A SavedModel keeps all its signatures, unless `signature`, `inputs` or `outputs` choose.
    """
    is_graph_def = getattr(getattr(in_graph, "DESCRIPTOR", None), "full_name", None) == "tensorflow.GraphDef"
    request = native_request(
        inputs=inputs,
        outputs=outputs,
        input_shape=input_shape,
        signature=signature,
        tags=tags,
        input_checkpoint=input_checkpoint,
        moving_averages=moving_averages,
        load_library=load_library,
        plugin=plugin,
    )
    if is_graph_def:
        return Model(native.load(request, in_graph.SerializeToString(deterministic=True)))  # type: ignore[union-attr]
    with readable(in_graph) as path:
        request.set("in_graph", path)
        return Model(native.load(request, b""))
