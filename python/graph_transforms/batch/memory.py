"""Keeps the models that run side by side within the memory there is."""

import contextlib
import math
import threading
import time
from collections.abc import Iterator
from pathlib import Path

_WORKER_BYTES = 300e6  # With TensorFlow's kernels loaded.


def needed_for(model_bytes: int, verify: bool) -> float:
    """A generous guess. Verification holds the model as TensorFlow's sessions do, before and after."""
    return _WORKER_BYTES + model_bytes * (6 if verify else 2)


def available(root: Path = Path("/")) -> int:
    """What the machine has free, or the limit of a container or a cluster job if that is less."""
    limits = [int((root / "proc/meminfo").read_text().partition("MemAvailable:")[2].split()[0]) * 1024]
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            own = Path(group.lstrip("/"))
            for level in own, *own.parents:
                with contextlib.suppress(OSError, ValueError):  # No limit: the file is missing, or says "max".
                    limits.append(int((root / "sys/fs/cgroup" / controllers / level / name).read_text()))
    return min(limits)


class Budget:
    """Admits models in the order of their arrival. One that exceeds the whole budget runs alone."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._changed = threading.Condition()
        self._held: list[float] = []
        self._available, self._measured_at = 0, -math.inf

    @contextlib.contextmanager
    def reserve(self, amount: float, limit: float | None = None) -> Iterator[None]:
        with self._turn, self._changed:
            # While models run, what they have taken would count twice. Measuring takes as long as a small model.
            if not self._held and time.monotonic() > self._measured_at + 1:
                self._available, self._measured_at = available(), time.monotonic()
            self._changed.wait_for(lambda: not self._held or sum(self._held) + amount <= (limit or self._available))
            self._held.append(amount)
        try:
            yield
        finally:
            with self._changed:
                self._held.remove(amount)
                self._changed.notify()
