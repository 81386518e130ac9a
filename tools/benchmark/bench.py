"""One run of the benchmark: its options, its scratch files and what went wrong."""

import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tools.benchmark import checks, tables
from tools.benchmark.checks import Verdict
from tools.benchmark.timing import Command, Timer, Timing
from tools.benchmark.workloads import Workload


@dataclass(frozen=True)
class Race:
    """Our time beside a peer's, which is None when peers are not run."""

    label: str
    ours: Timing
    peer: Timing | None

    @property
    def ratio(self) -> float | None:
        """How many times as fast we are: a lower bound if the peer was capped."""
        if self.ours.finished and self.peer and not self.peer.failure:
            return self.peer.seconds / self.ours.seconds
        return None

    @property
    def speedup(self) -> str:
        if self.ratio is None:
            return "-"
        return ("> " if self.peer and self.peer.capped else "") + tables.times(self.ratio)


@dataclass
class Bench:
    timer: Timer
    only: re.Pattern[str]
    ours_only: bool
    bin_dir: Path
    scratch: Path
    faults: list[str] = field(default_factory=list)

    @property
    def our_output(self) -> Path:
        return self.scratch / "ours"

    @property
    def peer_output(self) -> Path:
        return self.scratch / "peer"

    def selects(self, label: str) -> bool:
        return self.only.search(label) is not None

    def selected(self, workloads: Iterable[Workload]) -> list[Workload]:
        return [workload for workload in workloads if self.selects(workload.name)]

    def transform_graph(self, model: Path, *flags: str, verify: bool = False) -> Command:
        """Most peers check nothing, so neither does this unless it is asked to."""
        paths = f"--in_graph={model}", f"--out_graph={self.our_output}"
        return [self.bin_dir / "transform_graph", *paths, f"--verify={verify}", *flags]

    def race_calls(self, label: str, ours: Callable[[], object], peer: Callable[[], object] | None = None) -> Race:
        return self.record(
            label,
            self.timer.call(ours, self.our_output),
            self.timer.call(peer, self.peer_output) if peer and not self.ours_only else None,
        )

    def race_commands(self, label: str, ours: Command, peer: Command | None = None) -> Race:
        return self.record(
            label,
            self.timer.command(ours, self.our_output),
            self.timer.command(peer, self.peer_output) if peer and not self.ours_only else None,
        )

    def record(self, label: str, ours: Timing, peer: Timing | None) -> Race:
        race = Race(label, ours, peer)
        against = f", peer {tables.elapsed(peer)}, {peer.failure or race.speedup}" if peer else ""
        print(f"{label}: ours {tables.elapsed(ours)}{against}"[:240], file=sys.stderr)
        if not ours.finished:
            self.fault(label, ours.failure or "stopped at the time cap")
        return race

    def fault(self, label: str, reason: str) -> None:
        self.faults.append(f"{label}: {reason}")
        print(f"FAULT {self.faults[-1]}", file=sys.stderr)

    def check(self, race: Race, judge: Callable[[], Verdict]) -> str:
        """Judges our result of the latest race."""
        if self.ours_only or not race.ours.finished:
            return "-"
        verdict = judge()
        if not verdict.passed:
            self.fault(race.label, verdict.text)
        return verdict.text

    def our_error(self, race: Race, workload: Workload) -> str:
        return self.check(race, lambda: checks.by_running(self.our_output, workload.expected))

    def peer_error(self, race: Race, workload: Workload) -> str:
        return checks.by_running(self.peer_output, workload.expected).text if race.peer and race.peer.finished else "-"

    def columns(self, race: Race, peer: str, workload: Workload) -> dict[str, str]:
        """The cells that most tables share: both times, both peaks if they were measured, and both results, run."""
        cells = {"Ours": tables.elapsed(race.ours), peer: tables.elapsed(race.peer), "Speed-up": race.speedup}
        if race.ours.peak:
            cells |= {"Our peak": tables.peak(race.ours), "Its peak": tables.peak(race.peer)}
        return cells | {"Our error": self.our_error(race, workload), "Its error": self.peer_error(race, workload)}
