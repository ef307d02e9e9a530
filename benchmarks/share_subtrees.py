"""The nodes and the inference time that ShareSubtrees saves on SST's test trees.

python benchmarks/share_subtrees.py
"""

from collections.abc import Sequence
from functools import partial

import torch
from timing import milliseconds
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from gtree.datasets import SST
from gtree.nn import NaryTreeLSTM
from gtree.transforms import ShareSubtrees, Vocabulary


@torch.no_grad()
def report(trees: Sequence[Data], batch_size: int, rounds: int) -> None:
    vocabulary, share = Vocabulary.from_graphs(trees, lowercase=True), ShareSubtrees(["word_id"])
    words, layer = torch.randn(vocabulary.num_words, 300), NaryTreeLSTM(300, 150, leaves_only=True)

    def run(graph: Data) -> Tensor:
        h = layer(words[graph.word_id], graph.edge_index, graph.edge_rank)
        return h[graph.shared_index] if "shared_index" in graph else h

    def share_and_run(batch: Data) -> Tensor:
        return run(share(batch))

    batches = list(DataLoader(list(map(vocabulary, trees)), batch_size))
    dags = list(map(share, batches))
    for batch, dag in zip(batches, dags, strict=True):
        torch.testing.assert_close(run(dag), run(batch))

    ways = {"plain": (run, batches), "beforehand": (run, dags), "each": (share_and_run, batches)}
    times = milliseconds({k: [partial(f, g) for g in gs] for k, (f, gs) in ways.items()}, rounds)
    saved = 1 - sum(dag.num_nodes for dag in dags) / sum(batch.num_nodes for batch in batches)
    cells = [f"{value:.1f} ({value / times['plain']:.2f}x)" for value in times.values()]
    print(f"| {batch_size:,} | {saved:.0%} | {times['plain']:.1f} |", " | ".join(cells[1:]), "|")


if __name__ == "__main__":
    print("| Batch | Nodes saved | Trees, ms | Shared beforehand | Shared at each call |")
    print("|---" * 5 + "|")
    test = list(SST("test"))
    for size in (25, 256, len(test)):
        report(test, size, rounds=5)
