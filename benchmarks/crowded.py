"""A Child-Sum step on one thread and on all, alone and beside a process that keeps a core busy.

python benchmarks/crowded.py
"""

import subprocess
import sys
from collections.abc import Sequence
from functools import partial

import corpora
import torch
from own_cells import step
from timing import milliseconds
from torch_geometric.data import Data
from tree_lstm import IN, OUT, sample

from gtree.nn import ChildSumTreeLSTM


def report(trees: Sequence[Data], repeats: int) -> None:
    layer, most = ChildSumTreeLSTM(IN, OUT), torch.get_num_threads()
    steps = [partial(step, layer, batch) for batch in sample(trees, 25, 10, torch.ones(0))]

    def row(title: str) -> None:
        times = []
        for threads in (1, most):
            torch.set_num_threads(threads)
            times.append(milliseconds({"": steps * repeats}, 3)[""])
        print(f"| {title} | {times[0]:.1f} | {times[1]:.1f} ({times[1] / times[0]:.2f}x) |")

    print(f"| Batch 25 | One thread, ms | {most} threads, ms |\n|---|---|---|")
    row("Alone")
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            row("Beside a busy process")
        finally:
            busy.kill()


if __name__ == "__main__":
    report(corpora.load("EWT")[1], repeats=30)
