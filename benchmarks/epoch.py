"""A whole training epoch on SST, with loading and the optimiser, beside the same model elsewhere.

    python benchmarks/epoch.py [--device cuda]

The model is word vectors of size 300, the binary Tree-LSTM of size 150 and a softmax at each node,
with gtree's default dropout and Adagrad. The peer runs in DGL or, on a GPU, as a plain level loop.
"""

import argparse
import copy
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import corpora
import peers
import torch
from timing import hardware, milliseconds
from torch import Tensor
from torch.nn.functional import cross_entropy, dropout
from torch.utils.data import DataLoader
from torch_geometric.data import Batch, Data

from gtree.tasks import Classifier, EncoderConfig, TreeEncoder
from gtree.training import Settings
from gtree.training.trainer import Trainer
from gtree.transforms import Vocabulary


class Peer:
    """gtree's model and weights, with torch's own embedding, loader and optimiser."""

    def __init__(self, model: Classifier, encoded: Sequence[Data], settings: Settings) -> None:
        self.settings, self.training = settings, True
        layer: Any = copy.deepcopy(model.encoder.layer)
        self.output, table = copy.deepcopy(model.output), model.encoder.words.weight.detach()
        self.words = torch.nn.Embedding.from_pretrained(table.clone(), False, 0, sparse=True)
        examples = [
            Data(**tree.to_dict() | {"node_y": tree.node_y.where(tree.node_y >= 0, tree.y)})
            for tree in encoded
        ]
        self.name, build = ("DGL", _in_dgl) if table.is_cpu else ("level loop", _in_a_level_loop)
        items, collate, weights = build(layer, examples)
        self.batches = DataLoader(items, settings.batch_size, shuffle=True, collate_fn=collate)
        weights += self.output.parameters()
        self.optimizers = [
            torch.optim.Adagrad(weights, settings.lr, weight_decay=settings.weight_decay),
            torch.optim.Adagrad(self.words.parameters(), settings.word_lr),
        ]

    def loss(
        self, run: Callable[[Tensor], Tensor], word_id: Tensor, y: Tensor, size: int
    ) -> Tensor:
        x = dropout(self.words(word_id), self.settings.input_dropout, self.training)
        return cross_entropy(self.output(run(x)), y, reduction="sum") / size

    def epoch(self) -> None:
        for batch in self.batches:
            self.loss(*batch).backward()
            with torch.sparse.check_sparse_tensor_invariants(False):
                for optimizer in self.optimizers:
                    optimizer.step()
                    optimizer.zero_grad()


def _in_dgl(layer: Any, examples: Iterable[Data]) -> tuple[Any, Any, list[Tensor]]:
    run, graphs = peers.dgl_cell(layer), []
    import dgl

    for tree in examples:
        graphs.append(peers.dgl_graph(tree))
        graphs[-1].ndata.update({"word": tree.word_id, "y": tree.node_y})

    def collate(some: list[Any]) -> tuple[Any, ...]:
        graph = dgl.batch(some)
        word, y = graph.ndata.pop("word"), graph.ndata.pop("y")
        return partial(run, graph, word.nonzero().flatten()), word, y, len(some)

    return graphs, collate, list(layer.parameters())


def _in_a_level_loop(layer: Any, examples: list[Data]) -> tuple[Any, Any, list[Tensor]]:
    loop, device = peers.with_level_loop(layer), layer.U_f.device

    def collate(some: list[Data]) -> tuple[Any, ...]:
        batch = Batch.from_data_list(some)
        return loop.prepare(batch), batch.word_id.to(device), batch.node_y.to(device), len(some)

    return examples, collate, list(loop.weights)


def report(trees: Sequence[Data], batch_size: int, device: str, rounds: int) -> None:
    settings = Settings(batch_size=batch_size, cpu=device == "cpu")
    config = EncoderConfig(layer="n-ary", word_size=300, hidden=150)
    encoder = TreeEncoder(config, Vocabulary.from_graphs(trees))
    model = Classifier(encoder, **Classifier.plan_head([trees])).to(device)
    encoded = [model.encode(tree) for tree in trees]
    trainer, peer = Trainer(model, encoded, settings), Peer(model, encoded, settings)

    peer.training = False
    theirs = peer.loss(*peer.batches.collate_fn(peer.batches.dataset[:25]))
    ours = model.loss(model.eval()(Batch.from_data_list(encoded[:25]).to(device)))
    if not torch.isclose(ours, theirs, rtol=1e-5):
        raise SystemExit(f"{peer.name} does not compute the loss that gtree computes.")
    peer.training = True

    times = milliseconds({"gtree": [trainer.epoch], peer.name: [peer.epoch]}, rounds)
    own, other = (value / 1000 for value in times.values())
    print(f"| {batch_size} | {own:.2f} | {other:.2f} ({other / own:.1f}x) |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    torch.manual_seed(0)
    name, trees = corpora.load("SST")
    peer = "DGL" if options.device == "cpu" else "Level loop"
    print(f"An epoch on {name}, {hardware(options.device)}\n")
    print(f"| Batch | gtree, s | {peer}, s |\n|---|---|---|")
    for batch_size in (25, 256):
        report(trees, batch_size, options.device, options.rounds)


if __name__ == "__main__":
    main()
