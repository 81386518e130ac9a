from collections.abc import Sequence

from typing_extensions import Buffer

def TransformGraphWithStringInputs(
    graph: Buffer, inputs: str | bytes, outputs: str | bytes, transforms: str | bytes
) -> bytes: ...

class Request:
    in_graph: bytes
    out_graph: bytes
    inputs: str
    outputs: str
    tags: str
    transforms: str
    signature: str
    output_format: str
    output_as_text: bool
    verify: bool
    verify_inputs: bytes
    verify_tolerance: float | None
    load_library: Sequence[bytes]

# A report or summary comes back as JSON.
def transform_file(request: Request, /) -> str: ...
def transform_file_to_bytes(request: Request, /) -> tuple[bytes, str]: ...
def transform_bytes(graph: Buffer, outputs: str, transforms: str, /) -> tuple[bytes, str]: ...
def summarize(path: bytes, signature: str, tags: str, /) -> str: ...
def model_files(path: bytes, /) -> list[bytes]: ...

# The commands, which return their exit codes.
def transform_graph(arguments: Sequence[bytes], /) -> int: ...
def summarize_graph(arguments: Sequence[bytes], /) -> int: ...
def compare_graphs(arguments: Sequence[bytes], /) -> int: ...
def strip_pruning_vars(arguments: Sequence[bytes], /) -> int: ...
