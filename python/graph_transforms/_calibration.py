"""Calibration inputs that are Python objects."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from graph_transforms._arguments import Batches, StrPath


@contextlib.contextmanager
def as_path(inputs: StrPath | Batches | None) -> Iterator[StrPath | None]:
    """Gives a path as it is, and saves batches to a temporary folder: a run reads them more than once."""
    if inputs is None or isinstance(inputs, str | bytes | os.PathLike):
        yield None if inputs is None else os.fsdecode(inputs)
        return
    if not isinstance(inputs, Iterable):
        raise ValueError(f"calibration_inputs must be a path or an iterable of batches, not {inputs!r}")
    with tempfile.TemporaryDirectory(prefix="calibration-") as folder:
        # A dict or an array is iterable too, but is meant as all samples at once.
        if isinstance(inputs, Mapping) or hasattr(inputs, "__array__"):
            yield _save(inputs, Path(folder, "samples.npz"))
            return
        if not sum(bool(_save(batch, Path(folder, f"batch-{i:09}.npz"))) for i, batch in enumerate(inputs)):
            raise ValueError("calibration_inputs gave no batch; was the iterator used up?")
        yield folder


def _save(batch: Any, path: Path) -> Path:
    import zipfile

    import numpy as np

    # TensorFlow Lite's representative datasets wrap each array in a list.
    if isinstance(batch, list | tuple) and batch and (isinstance(batch[0], Mapping) or np.ndim(batch[0])):
        if len(batch) == 1 and not isinstance(batch[0], list):
            (batch,) = batch
        elif isinstance(batch, tuple) or not isinstance(batch[0], list):
            raise ValueError("a batch of calibration_inputs must be one array, or a dict of arrays by input name")
    # numpy.savez cannot take an input that is called "file".
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in (batch if isinstance(batch, Mapping) else {"arr_0": batch}).items():
            array = np.asarray(value, order="C")
            if array.dtype == object:
                array = np.array(array.tolist())
            if array.dtype == object:
                raise ValueError(f"'{name}' of calibration_inputs holds neither numbers nor strings")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
    return path
