"""What can be known of the GPU kernels without a GPU: launches, registers and spills.

    TRITON_INTERPRET=1 python benchmarks/gpu_kernels.py

Each cell of ``own_cells.py`` is called forward and backward on 25 trees, 300 -> 150. Its kernels
are counted and compiled, but not run.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import corpora
import own_cells
import torch
from torch_geometric.data import Batch
from tree_lstm import IN, OUT
from triton.runtime.jit import mangle_type

from gtree.compiler.executors.job import Job
from gtree.compiler.executors.triton import engine
from gtree.compiler.private_torch import TorchDispatchMode, name_of
from gtree.nn import TreeConv

Kernel = tuple[str, tuple[str, ...]]
"""Its text, and the types of its arguments."""

ARCHITECTURES = 80, 90


class Launches(TorchDispatchMode):
    """Counts generated kernels, and ATen operations that are no views. Allocations count too."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()
        self.kernels: dict[Kernel, None] = {}

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function.namespace == "aten" and not function.is_view:
            self.counts[name_of(function)] += 1
        return function(*args, **(kwargs or {}))

    def note(self, kernel: Any, grid: Any, arguments: list[Any]) -> None:
        self.counts["generated kernel"] += 1
        self.kernels[kernel.text, tuple(mangle_type(a, False) for a in arguments)] = None


@contextmanager
def counted() -> Iterator[Launches]:
    """Within this context no generated kernel runs, so a layer's results mean nothing."""
    launches, draw = Launches(), Job._draw

    def draw_as_on_a_gpu(job: Job, *args: Any) -> Any:
        """A CPU draws dropout masks level by level, to repeat those of ``propagate``."""
        with patch.object(torch.Tensor, "is_cpu", False):
            return draw(job, *args)

    with (
        patch.object(engine, "launch", launches.note),
        patch.object(Job, "_draw", draw_as_on_a_gpu),
        launches,
    ):
        yield launches


def launches_of(step: Callable[[], object]) -> Launches:
    """Those of a second call, since the first compiles the cell."""
    for _ in range(2):
        with counted() as launches:
            step()
    return launches


def step(layer: TreeConv, batch: Batch, backend: str, *, autocast: bool = False) -> Launches:
    layer.backend = backend
    with torch.autocast("cpu", enabled=autocast):
        return launches_of(lambda: own_cells.step(layer, batch))


def compile_all(jobs: list[tuple[Kernel, int]]) -> list[dict[str, float]]:
    """What ``ptxas.py`` reports of each kernel, for its architecture."""
    given = json.dumps([[*kernel, architecture] for kernel, architecture in jobs])
    command = [sys.executable, str(Path(__file__).with_name("ptxas.py"))]
    with TemporaryDirectory() as cache:
        environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": cache}
        environment["PYTHONPATH"] = str(Path(__file__).parents[1])
        printed = subprocess.check_output(command, input=given, env=environment, text=True)
    return list(map(json.loads, printed.splitlines()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="A part of the names of the cells to run.")
    parser.add_argument("--architectures", type=int, nargs="*", default=ARCHITECTURES)
    parser.add_argument("--autocast", action="store_true", help="Compile products in bfloat16.")
    options = parser.parse_args()
    torch.manual_seed(0)
    corpus, trees = corpora.load("EWT")
    plain, binary = (own[0] for own in own_cells.batches(trees, 25, 1))
    targets = [f"sm_{number}: registers, bytes spilled" for number in options.architectures]
    head = ["Cell", "`triton`", "With autocast", "`torch`", "`propagate`", *targets]
    print(
        f"Launches on 25 trees of {corpus}\n\n|", " | ".join(head), "|\n" + "|---" * len(head) + "|"
    )
    for name in (name for name in own_cells.CELLS if options.only in name):
        layer = own_cells.CELLS[name](IN, OUT)
        batch = binary if hasattr(layer, "arity") else plain
        found = [step(layer, batch, "triton", autocast=is_on) for is_on in (False, True)]
        found += [step(layer, batch, backend) for backend in ("torch", "propagate")]
        row = [name, *(str(launches.counts.total()) for launches in found)]
        for architecture in options.architectures:
            both = compile_all(
                [(kernel, architecture) for kernel in found[options.autocast].kernels]
            )
            row.append(" and ".join(f"{one['registers']}, {one['spilled']}" for one in both))
        print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
