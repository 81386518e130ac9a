"""Prepares TensorFlow models for deployment."""

import importlib

from graph_transforms import _releases

_releases.refuse_another_release()

TYPE_CHECKING = False  # Importing typing, or the modules below, would slow the start of every command.
if TYPE_CHECKING:
    from graph_transforms._decorators import rule as rule
    from graph_transforms._decorators import transform as transform
    from graph_transforms._graph import Rewriter as Rewriter
    from graph_transforms._handles import Node as Node
    from graph_transforms._handles import Tensor as Tensor
    from graph_transforms._model import Model as Model
    from graph_transforms._model import load as load
    from graph_transforms._transform import TransformGraph as TransformGraph
    from graph_transforms._transform import TransformGraphWithStringInputs as TransformGraphWithStringInputs
    from graph_transforms._transform import transform_file as transform_file
    from graph_transforms.batch import export as export
    from graph_transforms.report import Report as Report
    from graph_transforms.summary import Summary as Summary
    from graph_transforms.summary import summarize as summarize
else:
    _MODULES = {
        "Model": "_model",
        "Node": "_handles",
        "Report": "report",
        "Rewriter": "_graph",
        "Summary": "summary",
        "Tensor": "_handles",
        "TransformGraph": "_transform",
        "TransformGraphWithStringInputs": "_transform",
        "export": "batch",
        "load": "_model",
        "rule": "_decorators",
        "summarize": "summary",
        "transform": "_decorators",
        "transform_file": "_transform",
    }
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
