"""TensorFlow numbers functions and tables by all that the process has made, which equal models must not show."""

import re
from typing import Any

_NAMING_ATTRS = (
    "_class",
    "_gradient_op_type",
    "_user_specified_name",
    "forward_function_name",
    "backward_function_name",
)


def _rename_within(function: Any) -> None:
    """Arguments may be named after those numbers, and a table's nodes after None until it has been saved once."""
    names = {argument.name: f"argument__{index}" for index, argument in enumerate(function.signature.input_arg)}
    names |= {
        node.name: re.sub(r"\bNone_(?=Lookup|Size|Export)", "hash_table_", node.name) for node in function.node_def
    }
    if len(set(names.values())) < len(names):
        return

    def respelt(edge: str) -> str:
        return re.sub(r"[^^:]+", lambda name: names[name[0]], edge, count=1)

    for each in *function.signature.input_arg, *function.node_def:
        each.name = names[each.name]
    for node in function.node_def:
        node.input[:] = map(respelt, node.input)
    for results in function.ret, function.control_ret:
        results.update({key: respelt(edge) for key, edge in results.items()})


def renumber(graph: Any) -> None:
    """Makes the names in a GraphDef depend on the model alone."""
    library = graph.library

    def stem_and_number(function: Any) -> tuple[str, int]:
        stem, _, number = function.signature.name.rpartition("_")
        return (stem, int(number)) if number.isdigit() else (function.signature.name, 0)

    library.function.sort(key=lambda function: stem_and_number(function)[::-1])
    functions = {each.signature.name: f"{stem_and_number(each)[0]}_{i}" for i, each in enumerate(library.function)}
    labels: dict[bytes, bytes] = {}

    def relabel(attrs: Any) -> None:
        for key, value in sorted(attrs.items()):
            for call in [value.func] if value.HasField("func") else value.list.func:
                call.name = functions.get(call.name, call.name)
            if key in ("shared_name", "api_implements") and value.s:
                kind = value.s.partition(b"_")[0] if key == "api_implements" else b"shared"
                value.s = labels.setdefault(value.s, b"%s_%d" % (kind, len(labels)))
            elif key in _NAMING_ATTRS:
                del attrs[key]

    for node in [*graph.node, *(node for function in library.function for node in function.node_def)]:
        node.op = functions.get(node.op, node.op)
        relabel(node.attr)
    for function in library.function:
        _rename_within(function)
        function.signature.name = functions[function.signature.name]
        for attrs in function.attr, *(argument.attr for argument in function.arg_attr.values()):
            relabel(attrs)
