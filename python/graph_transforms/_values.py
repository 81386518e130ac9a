"""Between Python's values and the extension's: arrays, types and attributes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graph_transforms._loader import native

Array = NDArray[Any]
Shape = tuple[int | None, ...] | None


def type_name(dtype: Any) -> str:
    """Takes a name, a NumPy type or a tf.DType."""
    if isinstance(dtype, str):
        return dtype
    if hasattr(dtype, "as_datatype_enum"):
        return str(dtype.name)
    if dtype is None:
        raise TypeError("None is not a type")
    numpy_type = np.dtype(dtype)
    return "string" if numpy_type.kind in "OSTU" else numpy_type.name


def _numpy_type(name: str) -> np.dtype[Any]:
    """A quantized type is stored as the integer of its size."""
    if name in ("resource", "variant"):
        raise ValueError(f"a {name} tensor has no value")
    try:
        return np.dtype(name.removeprefix("q"))
    except TypeError:
        import ml_dtypes

        if not hasattr(ml_dtypes, name):
            raise ValueError(f"NumPy has no type {name!r}") from None
        scalar: type[np.generic] = getattr(ml_dtypes, name)
        return np.dtype(scalar)


def to_array(value: native.Value) -> Array:
    """A read-only view, which keeps its bytes alive. Strings are copied, as bytes objects."""
    if value.dtype() != "string":
        return np.frombuffer(memoryview(value), _numpy_type(value.dtype())).reshape(value.shape())
    strings = np.array(value.strings(), object).reshape(value.shape())
    strings.flags.writeable = False
    return strings


def _converted(array: Array, dtype: np.dtype[Any]) -> Array:
    """Floats may be rounded, but any other change of value is refused."""
    if array.dtype == dtype:
        return array
    is_float = dtype.kind in "fc" or "float" in dtype.name
    if array.dtype.kind not in "OSTUMm" and (array.dtype.kind != "c" or dtype.kind == "c"):
        with np.errstate(all="ignore"):
            converted = array.astype(dtype)
            if np.array_equal(*((np.isfinite(converted), np.isfinite(array)) if is_float else (converted, array))):
                return converted
    raise ValueError(f"the value is {type_name(array.dtype)}, and does not fit in {dtype.name}")


def _default_type(given: Any, array: Array) -> str:
    """Python's own numbers take 32 bits, as in TensorFlow."""
    name = type_name(array.dtype)
    if hasattr(given, "dtype"):
        return name
    return {"float64": "float32", "int64": "int32"}.get(name, name)


def to_value(given: Any, dtype: str | None = None) -> native.Value:
    """A copy of anything that NumPy can make an array of."""
    array = np.asarray(given)
    dtype = dtype or _default_type(given, array)
    if dtype != "string":
        elements = np.ascontiguousarray(_converted(array, _numpy_type(dtype)))
        return native.Value(dtype, array.shape, elements.reshape(-1).view(np.uint8).data)
    strings = np.asarray(given, object).ravel().tolist()  # NumPy's own strings lose zeros at their ends.
    for string in strings:
        if not isinstance(string, str | bytes):
            raise TypeError(f"expected an array of numbers or of strings, but found {type(string).__name__}")
    return native.Value(array.shape, [each.encode() if isinstance(each, str) else each for each in strings])


def to_attr(op: str, key: str, given: Any) -> native.Attr:
    kind = native.type_of_attr(op, key)
    try:
        is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes)
        if kind.startswith("list") and not is_list:
            raise TypeError
        items = list(given) if kind.startswith("list") else [given]
        return native.Attr(kind, [type_name(item) for item in items] if "type" in kind else items)
    except TypeError:
        raise TypeError(f"the attribute {key!r} of {op} takes {kind}, not {given!r}") from None


def from_attr(attr: native.Attr) -> Any:
    def plain(item: Any) -> Any:
        return to_array(item) if isinstance(item, native.Value) else item

    value = attr.get()
    return list(map(plain, value)) if isinstance(value, list) else plain(value)
