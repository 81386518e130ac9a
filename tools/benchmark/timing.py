"""Times a call or a command. Ours and its peer go through the same functions."""

import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.benchmark.isolation import ChildFailedError, ChildTimedOutError, in_child, last_line

Command = Sequence[str | Path]
PATIENCE = 4.0  # Seconds, after which no third run starts. The first often pays for fresh memory.


@dataclass(frozen=True)
class Timing:
    seconds: float = 0.0
    peak: int = 0  # Resident bytes; commands only.
    capped: bool = False  # It was stopped after `seconds`.
    failure: str | None = None

    @property
    def finished(self) -> bool:
        return not self.capped and self.failure is None


@dataclass(frozen=True)
class Timer:
    cap: float
    runs: int | None

    def best(self, run: Callable[[], Timing], at_least: float) -> Timing:
        """The fastest of three runs, of more until they take `at_least` seconds, or of two when they are slow."""
        timings: list[Timing] = []
        spent = 0.0
        while True:
            timings.append(run())
            spent += timings[-1].seconds
            enough = (len(timings) >= 2 and spent > PATIENCE) or (len(timings) >= 3 and spent > at_least)
            if not timings[-1].finished:
                return timings[-1]
            if len(timings) == self.runs if self.runs else enough:
                return min(timings, key=lambda timing: timing.seconds)

    def call(self, function: Callable[[], object], output: Path) -> Timing:
        """Times `function` in a child process, and writes the graph that it returns to `output` off the clock."""
        results: list[object] = []

        def run() -> Timing:
            results.clear()
            signal.setitimer(signal.ITIMER_REAL, self.cap)
            start = time.perf_counter()
            results.append(function())
            seconds = time.perf_counter() - start
            signal.setitimer(signal.ITIMER_REAL, 0)
            return Timing(seconds)

        def run_and_save() -> Timing:
            timing = self.best(run, at_least=0.1)
            if isinstance(results[0], bytes):
                output.write_bytes(results[0])
            elif hasattr(results[0], "SerializeToString"):
                output.write_bytes(results[0].SerializeToString())
            return timing

        remove(output)
        try:
            return in_child(run_and_save)
        except ChildTimedOutError:
            return Timing(self.cap, capped=True)
        except ChildFailedError as error:
            return Timing(failure=str(error))

    def command(self, command: Command, output: Path) -> Timing:
        """Times a whole process that writes `output`."""

        def run() -> Timing:
            remove(output)
            meter = [sys.executable, "-S", "-I", Path(__file__).with_name("meter.py")]
            process = subprocess.run([*map(str, meter), *command], capture_output=True, check=False)
            if process.returncode != 0:
                return Timing(failure=f"exit {process.returncode}: {last_line(process.stderr)}")
            seconds, peak = process.stdout.split()
            return Timing(float(seconds), int(peak))

        return self.best(run, at_least=0.4)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
