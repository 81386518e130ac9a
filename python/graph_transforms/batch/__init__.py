"""Exports many models in one call.

`run` plans the batch and submits one `supervisor.supervise` call per model to an executor. Each of the executor's
threads keeps a `worker` process, and only those load TensorFlow's libraries.
"""

from graph_transforms._options import Options
from graph_transforms.batch.results import BatchReport, Result
from graph_transforms.batch.run import export

__all__ = ["BatchReport", "Options", "Result", "export"]
