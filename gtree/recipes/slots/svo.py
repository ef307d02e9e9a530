"""TreeHeap's shallow experiment: a write by position, beside two linear classifiers."""

from typing import Any

import torch
from accelerate.utils import set_seed
from torch import Tensor
from torch.nn.functional import one_hot
from torch_geometric.data import Batch, Data
from torch_geometric.utils import scatter

from gtree import nn
from gtree.datasets import load_svo
from gtree.support.progress import announce
from gtree.tasks import EncoderConfig, Task, WordEncoder
from gtree.tasks.base import Outputs, share
from gtree.tasks.slots import gold_heaps, slot_name
from gtree.training.loop import fit
from gtree.training.settings import Settings
from gtree.transforms import Vocabulary

_SPLITS = ("train", "test", "ood")


class _Shallow(Task):
    """Names a word for each of three slots. There is no dev set: the lowest loss is kept."""

    selection = "log_mass"
    encoder: WordEncoder

    def encode(self, data: Data) -> Data:
        word_id = torch.tensor(self.encoder.words.number(data.words))
        return Data(word_id=word_id, y=word_id[torch.tensor(gold_heaps(data))], num_nodes=3)

    def loss(self, outputs: Outputs) -> Tensor:
        return -outputs["log_mass"].mean()

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        return {
            "exact": share(outputs["right"].all(1)),
            "subheap": share(outputs["subheap"].all(1)),
            "log_mass": float(outputs["log_mass"].mean()),
        }


class _Heap(_Shallow):
    """Nine parameters: a logit for each position and slot."""

    def __init__(self, encoder: WordEncoder) -> None:
        super().__init__(encoder)
        self.layer = nn.TreeHeap(encoder.out_channels, kernel=nn.PositionKernel(3), discard=False)

    def forward(self, batch: Batch) -> Outputs:
        heap = self.layer(self.encoder(batch), batch=batch.batch)
        root, _, thing = heap.decompose()
        queried = torch.cat([part.best(empty=False)[0] for part in (root, thing)], dim=1)
        return {
            "log_mass": heap.mass(batch.word_id, batch.y).log(),
            "right": batch.word_id[heap.best(empty=False)[0]] == batch.y,
            "subheap": batch.word_id[queried] == batch.y[:, [0, 2]],
            "writes": heap.writes,
        }


class _Linear(_Shallow):
    """A softmax over the vocabulary for each slot, from the words with or without their order."""

    def __init__(self, encoder: WordEncoder, *, ordered: bool) -> None:
        super().__init__(encoder)
        self.size, self.ordered = encoder.words.vocabulary.num_words, ordered
        self.output = torch.nn.Linear(self.size * (3 if ordered else 1), 3 * self.size)

    def forward(self, batch: Batch) -> Outputs:
        words = one_hot(batch.word_id, self.size).float()
        x = words.view(batch.num_graphs, -1) if self.ordered else scatter(words, batch.batch)
        log_p = self.output(x).unflatten(1, (3, self.size)).log_softmax(2)
        right = log_p.argmax(2) == batch.y
        log_mass = log_p.gather(2, batch.y.unsqueeze(2)).squeeze(2)
        return {"log_mass": log_mass, "right": right, "subheap": right[:, [0, 2]]}


def run(
    _: str, *, out: Any = None, overwrite: bool = False, progress: bool = True, **options: Any
) -> dict[str, float]:
    if out is not None:
        raise ValueError("This recipe has no model to save. Train one with 'gtree train slots'.")
    settings, corpus = Settings(**options), {split: load_svo(split) for split in _SPLITS}
    # The baselines' vocabulary has the new words too, so that they could name them.
    vocabulary = Vocabulary.from_graphs(data for split in corpus.values() for data in split)
    set_seed(settings.seed)
    encoder = WordEncoder(EncoderConfig(word_size=8, freeze=True, input_dropout=0.0), vocabulary)
    heap = _Heap(encoder)
    models = {
        "": heap,
        "bow_linear.": _Linear(encoder, ordered=False),
        "seq_linear.": _Linear(encoder, ordered=True),
    }

    metrics, train = dict[str, float](), [heap.encode(data) for data in corpus["train"]]
    for name, model in models.items():
        if progress:
            announce(f"Training {name[:-1] or 'TreeHeap'} for {settings.epochs} epochs.")
        fit(model, train, train, settings, progress=False)
        for split, graphs in corpus.items():
            scores = model.evaluate(graphs)
            metrics |= {f"{name}{split}.{key}": scores[key] for key in ("exact", "subheap")}
    ((_batch, outputs),) = heap.run(train[:1])
    for position, row in enumerate(outputs["writes"].tolist(), 1):
        metrics |= {f"write.word{position}.{slot_name(s)}": p for s, p in enumerate(row)}
    return metrics
