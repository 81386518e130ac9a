"""A child process that sends graphs through every entry point. Each line of stdin is a JSON request.

It prints what it is about to do, so its last line tells what killed it. Only the documented errors are caught.
"""

import contextlib
import json
import resource
import signal
import sys
from functools import partial

import graph_transforms
from graph_transforms._loader import native

MOST_MEMORY = 4 << 30
HANG_SECONDS = 300  # Damage can make a loop endless, and verification gives a run 60 s.


def actions(path, valid_path, inputs, outputs, transforms):
    with open(path, "rb") as file:
        data = file.read()
    for name in transforms:
        yield name, partial(graph_transforms.TransformGraphWithStringInputs, data, inputs, outputs, name)
    yield "summarize_graph", partial(graph_transforms.summarize, path)
    yield "compare_graphs", partial(native.compare_graphs, [path.encode(), valid_path.encode()])
    options = {"inputs": inputs, "outputs": outputs, "transforms": "sort_by_execution_order", "verify": True}
    yield "verify", partial(graph_transforms.transform_file, path, f"{path}.out", **options)


def main():
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for index, line in enumerate(sys.stdin):
        for name, action in actions(**json.loads(line)):
            print(f"\nstarting {index} {name}", file=sys.stderr, flush=True)
            signal.alarm(HANG_SECONDS)
            with contextlib.suppress(ValueError, RuntimeError):
                action()


if __name__ == "__main__":
    main()
