"""Prepares TensorFlow models for deployment."""

import importlib

TYPE_CHECKING = False  # Importing typing, or the modules below, would slow the start of every command.
if TYPE_CHECKING:
    from graph_transforms._transform import TransformGraph as TransformGraph
    from graph_transforms._transform import TransformGraphWithStringInputs as TransformGraphWithStringInputs
    from graph_transforms._transform import transform_file as transform_file
    from graph_transforms.batch import export as export
    from graph_transforms.report import Report as Report
    from graph_transforms.summary import Summary as Summary
    from graph_transforms.summary import summarize as summarize
else:
    _MODULES = {
        "Report": "report",
        "Summary": "summary",
        "TransformGraph": "_transform",
        "TransformGraphWithStringInputs": "_transform",
        "export": "batch",
        "summarize": "summary",
        "transform_file": "_transform",
    }
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
