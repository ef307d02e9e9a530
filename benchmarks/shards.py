"""Time and memory of ``gtree.train`` on shards, as the corpus grows tenfold.

    python benchmarks/shards.py

The trees are EWT's, drawn again and again, with random labels. Each size is trained in
a process of its own. The time is the whole call's: vocabulary, encoding, one epoch and dev scores.
The small size runs again at the end, to show how much the machine's own speed has drifted.
"""

import argparse
import copy
import random
import resource
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import corpora
from timing import hardware
from torch_geometric.data import Data

import gtree

DEV = 1000


def write(trees: Sequence[Data], count: int, folder: Path) -> None:
    draw = random.Random(count)
    chosen = (copy.copy(draw.choice(trees)) for _ in range(count))
    gtree.write_shards((tree.update({"label": draw.choice("ab")}) for tree in chosen), folder)


def train(folder: Path, dev: Path) -> tuple[float, float, float]:
    """Seconds in all and in the epoch, and the most megabytes that the process has held."""
    gtree.train("classify", dev, dev=dev, epochs=1, progress=False, cpu=True)  # Loads the kernels.
    started = time.perf_counter()
    model = gtree.train("classify", folder, dev=dev, epochs=1, progress=False, cpu=True)
    seconds, epoch = time.perf_counter() - started, sum(model.record["seconds"])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, epoch, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def apart(job: Callable[..., Any], *arguments: Any) -> Any:
    """Forked from a bare server: a spawned process would inherit this one's record of memory."""
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(job, *arguments).result()


def report(trees: Sequence[Data], counts: Sequence[int], dev: int = DEV) -> None:
    print("| Trees | On disk, MB | Peak memory, MB | A tree, ms | Of that, the epoch |")
    print("|---|---|---|---|---|")
    first = None
    with TemporaryDirectory(dir=".") as scratch:
        folder = Path(scratch).absolute()
        write(trees, dev, folder / "dev")
        for count in set(counts):
            write(trees, count, folder / str(count))
        for count in counts:
            disk = sum(file.stat().st_size for file in (folder / str(count)).iterdir()) / 1e6
            seconds, epoch, peak = apart(train, folder / str(count), folder / "dev")
            each, part = 1000 * seconds / count, 1000 * epoch / count
            first = first or (peak, each, part)
            print(
                f"| {count:,} | {disk:,.0f} | {peak:,.0f} ({peak / first[0]:.2f}x) "
                f"| {each:.3f} ({each / first[1]:.2f}x) | {part:.3f} ({part / first[2]:.2f}x) |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=int, nargs="+", default=[100_000, 1_000_000, 100_000])
    options = parser.parse_args()
    name, trees = corpora.load("EWT")
    print(f"Training from shards of {name}, {hardware('cpu')}\n")
    keys = "edge_index", "edge_rank", "num_nodes", "words", "tags", "relations", "root_mask"
    report([Data(**{key: tree[key] for key in keys}) for tree in trees], options.trees)


if __name__ == "__main__":
    main()
