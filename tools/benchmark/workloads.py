"""The models that are timed, each generated on first use and kept in the user's cache folder."""

import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tools.benchmark import inference
from tools.benchmark.isolation import in_child
from tools.benchmark.models import architectures, dense, networks, synthetic

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "graph-transforms" / "benchmark"
MB = 10**6


def cached(name: str, write: Callable[[Path], object]) -> Path:
    path = CACHE / name
    if not path.exists():
        print(f"generating {path}", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as staging:
            in_child(lambda: write(Path(staging, name)))
            Path(staging, name).rename(path)
    return path


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


@dataclass(frozen=True)
class Workload:
    name: str
    write: Callable[[Path], object]
    suffix: str = ".pb"
    sample: "Workload | None" = None  # A smaller instance, for checks that would take too long on this one.

    @property
    def path(self) -> Path:
        return cached(self.name + self.suffix, self.write)

    @property
    def expected(self) -> inference.Array:
        """What TensorFlow computes for the untouched model."""
        model = self.path
        return np.asarray(np.load(cached(f"{self.name}.y.npy", lambda path: np.save(path, inference.evaluate(model)))))


def graph(name: str, generate: Callable[[], bytes], sample: Workload | None = None) -> Workload:
    return Workload(name, lambda path: path.write_bytes(generate()), sample=sample)


def application(name: str) -> Workload:
    return graph(name, lambda: networks.freeze(networks.application(name)))


def write_batch(folder: Path, sizes: inference.Array) -> None:
    folder.mkdir()
    for seed, size in enumerate(sizes):
        (folder / f"model_{seed:04}.pb").write_bytes(synthetic.heavy(size, blocks=3 + 3 * (seed % 10), seed=seed))


RESNET = application("ResNet50")
CONVOLUTIONAL = [RESNET, application("InceptionV3"), application("MobileNetV2")]
UNSEEN = [application("DenseNet121"), application("EfficientNetB0"), application("Xception")]
BERT = graph("BERT", lambda: networks.freeze(networks.bert()))
TINY = graph("50-node", lambda: synthetic.deep(50))
DEEP = graph("deep-100k", lambda: synthetic.deep(10**5), graph("deep-1k", lambda: synthetic.deep(1000)))
WIDE = graph("wide-100k", lambda: synthetic.wide(10**5), graph("wide-1k", lambda: synthetic.wide(1000)))
STANDARD = [*CONVOLUTIONAL, BERT, TINY, DEEP, WIDE]

DEEP_1M = graph("deep-1M", lambda: synthetic.deep(10**6), DEEP.sample)
WIDE_1M = graph("wide-1M", lambda: synthetic.wide(10**6), WIDE.sample)
HEAVY = graph("weights-100MB", lambda: synthetic.heavy(100 * MB, blocks=30))
HEAVY_1GB = graph("weights-1GB", lambda: synthetic.heavy(1000 * MB, blocks=30), HEAVY)

SAVED_RESNET = Workload("ResNet50-saved", lambda path: networks.export(networks.application("ResNet50"), path), "")
KERAS_RESNET = Workload("ResNet50-keras", lambda path: networks.save(networks.application("ResNet50"), path), ".keras")
ARCHITECTURES = [Workload(each.__name__, partial(architectures.export, each), "") for each in architectures.ALL]
SAVED_3GB = Workload("saved-3GB", lambda path: dense.write_saved_model(path, layers=45, width=4096), "")
PRUNED = Workload("pruned-100MB", lambda path: dense.write_pruned_checkpoint(path, layers=12, width=1024), "")

# Folders of frozen graphs.
MIXED_BATCH = Workload("batch-mixed", lambda path: write_batch(path, np.geomspace(MB / 20, 30 * MB, 200)), "")
SMALL_BATCH = Workload("batch-small", lambda path: write_batch(path, np.full(2000, MB / 20)), "")
