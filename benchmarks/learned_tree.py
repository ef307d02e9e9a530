"""LearnedTree beside its plain version, and how its time and memory grow with the length.

OMP_NUM_THREADS=1 python benchmarks/learned_tree.py
"""

import random
import sys
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path

import torch
from timing import hardware, milliseconds, peak_megabytes
from torch import Tensor

from gtree.datasets import Logic
from gtree.graph.notation import written_order
from gtree.graph.pairs import split_pair
from gtree.nn import LearnedTree

sys.path.append(str(Path(__file__).parents[1]))
plain = import_module("tests.nn.learned.plain").plain

IN, OUT = 32, 64


def step(run: Callable[..., Tensor], lengths: Sequence[int]) -> Callable[[], None]:
    """Forward and backward over sequences of these lengths."""
    x = torch.randn(sum(lengths), IN, requires_grad=True)
    batch = torch.repeat_interleave(torch.tensor(lengths))
    return lambda: run(x, batch).square().sum().backward()


def against_plain(lengths: Sequence[int], rounds: int) -> None:
    layer = LearnedTree(IN, OUT)
    runs = {"gtree": [step(layer, lengths)], "plain": [step(partial(plain, layer), lengths)]}
    times = milliseconds(runs, rounds)
    print(
        f"A step on {len(lengths)} formulas: {times['gtree']:.0f} ms, and {times['plain']:.0f} ms "
        f"by the plain version ({times['plain'] / times['gtree']:.1f}x)"
    )


def growth(length: int, rounds: int) -> None:
    layer = LearnedTree(IN, OUT)
    runs = {str(size): [step(layer, [size] * 4)] for size in (length, 10 * length)}
    short, long = milliseconds(runs, rounds).values()
    small, large = (peak_megabytes(run) + _host_megabytes(run) for (run,) in runs.values())
    print(
        f"4 sequences of {length} -> {10 * length} tokens: {short:.0f} -> {long:.0f} ms "
        f"({long / short:.1f}x), {small:.1f} -> {large:.1f} MB ({large / small:.1f}x)"
    )


def _host_megabytes(run: Callable[[], None]) -> float:
    """What NumPy and Python hold at most, which torch's allocator does not see."""
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


if __name__ == "__main__":
    torch.manual_seed(0)
    print(f"On {hardware('cpu')}, states of {OUT}, 5 beams")
    dev = Logic("dev")
    pairs = [dev[i] for i in random.Random(0).sample(range(len(dev)), 64)]
    against_plain([len(written_order(side)) for pair in pairs for side in split_pair(pair)], 7)
    growth(100, 3)
