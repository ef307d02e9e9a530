"""The model that writes a sentence into heaps, with its loss, metrics and answers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from zlib import crc32

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.data import Batch, Data
from torch_geometric.utils import scatter

from gtree import nn
from gtree.io.examples import TEXT, treebank
from gtree.io.progress import say
from gtree.io.text import PathLike
from gtree.options import Options, one_of, option, up_to
from gtree.tasks.base import Outputs, Task, as_text, share, where
from gtree.tasks.dropout import dropout
from gtree.tasks.encoder import WordEncoder
from gtree.tasks.explanation import Explanation
from gtree.tasks.options import trees_option
from gtree.tasks.slots.answers import decode, heap_tree, named
from gtree.tasks.slots.gold import EMPTY
from gtree.tasks.slots.sentences import split_forest, unlabelled, with_gold
from gtree.transforms.vocabulary import UNKNOWN

KERNELS: dict[str, Callable[[int, int], torch.nn.Module]] = {
    "structure": nn.StructureKernel,
    "content": nn.ContentKernel,
    "position": lambda *_: nn.PositionKernel(64),
    "pointer": nn.SequenceKernel,
}
GROUPS = ("clause", "unseen", "passive", "long")
MAX_HEAPS = 100
"""For one sentence, which is read once for each."""

_LONG = 25
_LABEL_SIZE = 32
_ENDINGS = 1024
"""Buckets for a word's last two letters, which tell a participle where a UD tag does not."""
_FIRST, _FURTHER, _PREDICATE = range(3)
"""The mark of a token: in the reading for the first heap, for a further one, or its root."""


class SlotsOptions(Options):
    kernel: str = option(
        "structure",
        "How words are written to slots: by structure, content or position, or the baseline, "
        "pointer.",
        one_of(tuple(KERNELS)),
    )
    trees: str = trees_option(
        "Read the pipeline's parse of the words, or with gold the file's tree."
    )
    depth: int = option(3, "Depth of a heap; 1 has only root, subject and object.", up_to(8))


_DEFAULTS = {"hidden": 100, "optimizer": "adam", "lr": 0.004, "weight_decay": 3e-5}
_DEFAULTS |= {
    "word_optimizer": "sgd",
    "word_lr": 1.0,
}  # Unlike Adagrad, it leaves rare words near 0.
_DEFAULTS |= {"average": 0.99, "word_dropout": 0.2, "input_dropout": 0.1, "dropout": 0.2}


class Slots(Task):
    """Fills a heap with a predicate, its subject and its object.

    The first reading of a sentence writes the main heap, and finds the further predicates. The
    sentence is then read again for each of those, with that word marked.

    Args:
        encoder: Gives the word vectors.
        kernel: One of ``KERNELS``. ``"pointer"`` is the baseline: no tree layer, and no
            competition between slots.
        trees: ``"parsed"`` reads the pipeline's parse of the words, with its tags and labels.
            ``"gold"`` reads the given tree and tags, without labels.
        depth: Of the heaps. Each level past 1 makes room for a clause within a clause.
    """

    name = "slots"
    selection = "all_slots"
    inputs = TEXT
    options = SlotsOptions
    defaults = _DEFAULTS
    recipes = "gtree.tasks.slots.recipes:RECIPES"
    encoder_type = WordEncoder
    encoder: WordEncoder

    def __init__(
        self,
        encoder: WordEncoder,
        *,
        kernel: str = "structure",
        trees: str = "parsed",
        depth: int = 3,
    ) -> None:
        super().__init__(encoder, kernel=kernel, trees=trees, depth=depth)
        vocabulary, config = encoder.words.vocabulary, encoder.config
        sizes = vocabulary.num_tags, vocabulary.num_relations, 3
        self.labels = torch.nn.ModuleList(torch.nn.Embedding(n, _LABEL_SIZE) for n in sizes)
        for weight in self.labels.parameters():
            torch.nn.init.normal_(weight, std=0.2)  # So that the words are not drowned out.
        self.endings = torch.nn.Embedding.from_pretrained(
            torch.zeros(_ENDINGS, _LABEL_SIZE), freeze=False
        )
        channels = config.word_size + (len(sizes) + 1) * _LABEL_SIZE
        writer = KERNELS[kernel](channels, config.hidden)
        self.heap = nn.TreeHeap(channels, depth=depth, kernel=writer, exclusive=kernel != "pointer")
        self.further = torch.nn.Linear(self.heap.kernel.out_channels, 1)
        self._warned = False

    @classmethod
    def stream(cls, path: PathLike, pipeline: str, processes: int = 1) -> Iterator[Data]:
        return treebank(path)

    @classmethod
    def prepare(
        cls, examples: Iterable[Data], head: dict[str, Any], pipeline: str, processes: int = 1
    ) -> Iterable[Data]:
        parser = pipeline if head["trees"] == "parsed" else None
        return with_gold(examples, head["depth"], parser, processes)

    def encode(self, data: Data) -> Data:
        """From an example that has been through :meth:`prepare`."""
        top = [node for node in data.gold[0, :3].tolist() if node != EMPTY]
        ids = self.encoder.words.vocabulary.number(data.words[node] for node in top)
        groups = [len(top) > 1, UNKNOWN in ids, data.passive, data.num_nodes > _LONG]
        further = data.gold[1:, 0].tolist()
        encoded = self._readings(data, [None, *further])
        encoded.is_further = torch.zeros(encoded.num_nodes, dtype=torch.bool)
        encoded.is_further[further] = True
        return encoded.update({"gold": data.gold, "groups": torch.tensor([groups])})

    def forward(self, batch: Batch) -> Outputs:
        ids = batch.label_id.unbind(1)
        labels = [table(own) for table, own in zip(self.labels, ids, strict=True)]
        endings = self.endings(batch.ending_id)
        if self.training:  # An ending that training never saw is all zeros too.
            endings = endings * (
                torch.rand_like(endings[:, :1]) >= self.encoder.config.word_dropout
            )
        x = torch.cat([self.encoder(batch), *labels, endings], dim=1)
        size, reading = len(batch.sizes), torch.repeat_interleave(batch.sizes, output_size=len(x))
        schedule = getattr(batch, "schedule", None)
        features = self.heap.kernel(x, batch.edge_index, reading, schedule=schedule)
        features = dropout(features, self.encoder.config.dropout, self.training)
        heap = self.heap.write(x[:, :0], features, reading, size)  # No slot vector is read.
        start = (batch.sizes.cumsum(0) - batch.sizes).unsqueeze(1)
        further, in_first = self.further(features).squeeze(1), ids[2] == _FIRST

        found, probability = decode(heap)
        marked = (ids[2] == _PREDICATE).nonzero().flatten()
        found[reading[marked], 0] = marked
        probability[reading[marked], 0] = heap.tokens[marked, 0].detach()
        is_root = torch.arange(len(x), device=x.device) == found[reading, 0]
        outputs = {
            "found": torch.where(found < 0, found, found - start),
            "probability": probability,
            "further": (further > 0) & in_first & ~is_root,
        }
        if "gold" not in batch:
            return outputs
        missed = (outputs["further"] != batch.is_further).float()
        losses = binary_cross_entropy_with_logits(
            further, batch.is_further.to(further), reduction="none"
        )
        log_prob = heap.log_prob(torch.where(batch.gold < 0, batch.gold, batch.gold + start))
        return {
            "loss": scatter(losses * in_first, reading, 0, size) - log_prob.sum(1),
            "right": outputs["found"] == batch.gold,
            "complete": scatter(missed, reading, 0, size) == 0,
            "first": in_first[start[:, 0]],
            "groups": batch.groups,
        }

    def loss(self, outputs: Outputs) -> Tensor:
        return outputs["loss"].sum() / len(outputs["groups"])

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        first, wrong = outputs["first"], ~(outputs["right"].all(1) & outputs["complete"])
        faults = scatter(wrong.long(), first.cumsum(0) - 1)
        scores = exact_match(outputs["right"][first, :3], outputs["groups"])
        return scores | {"all_slots": share(faults == 0)}

    def predict(self, inputs: Any) -> list[dict[str, Any]]:
        """Fill heaps from texts, lists of words, or dependency graphs.

        Each answer has ``text`` and ``heaps``. A heap maps ``root``, ``subject``, ``object`` and
        any lower slot that is filled, such as ``object.subject``, to its ``word``, ``token`` number
        and ``probability``. The first two are ``None`` for an empty slot.
        """
        inputs = [inputs] if isinstance(inputs, str | Data) else list(inputs)
        sentences = self._sentences(inputs)
        main = self._write([self._readings(tree, [None]) for _, _, tree in sentences])
        again = [
            self._readings(tree, further)
            for (_, _, tree), (_, _, further) in zip(sentences, main, strict=True)
            if further
        ]
        others = iter(self._write(again))

        answers: list[dict[str, Any]] = [{"text": as_text(text), "heaps": []} for text in inputs]
        for (number, tokens, tree), heap in zip(sentences, main, strict=True):
            for found, probability, _ in (heap, *(next(others) for _ in heap[2])):
                answers[number]["heaps"].append(named(found, probability, tree.words, tokens))
        return answers

    def describe(self, answer: dict[str, Any]) -> list[str]:
        heaps = (
            ", ".join(
                f"{name} = {slot['word'] or '-'} ({slot['probability']:.2f})"
                for name, slot in heap.items()
            )
            for heap in answer["heaps"]
        )
        return ["; ".join(heaps) or "-", answer["text"]]

    def explain(self, given: Any) -> Explanation:
        return Explanation(heap_tree(self.predict([given])[0]["heaps"]), style="tree")

    def _sentences(self, inputs: list[Any]) -> list[tuple[int, list[int], Data]]:
        """For each sentence: its input's number, its tokens' numbers in that, and its tree."""
        parsed = self.head["trees"] == "parsed"
        if not (parsed or self._warned or all(isinstance(text, Data) for text in inputs)):
            self._warned = True
            say(
                "Note: this model was trained on gold trees, and spaCy's are drawn differently. "
                "Give it CoNLL-U, or train one without --trees gold."
            )
        found = [
            (number, tokens, tree)
            for number, forest in enumerate(self.parse(inputs))
            for tokens, tree in split_forest(forest)
        ]
        if not parsed:
            return [(number, tokens, unlabelled(tree)) for number, tokens, tree in found]
        # A given graph's tree and labels need not be the pipeline's, so its words are parsed anew.
        trees = self.parse([t.words if isinstance(inputs[n], Data) else t for n, _, t in found])
        return [(number, tokens, t) for (number, tokens, _), t in zip(found, trees, strict=True)]

    def _readings(self, tree: Data, predicates: Sequence[int | None]) -> Data:
        """A copy of the sentence for each heap, as one graph. ``None`` is for the main heap."""
        count, size, vocabulary = len(predicates), tree.num_nodes, self.encoder.words.vocabulary
        if count > MAX_HEAPS:
            raise ValueError(
                f"{where(tree)}a sentence may have {MAX_HEAPS} predicates, and this one has more: "
                f"{as_text(tree)[:60]}..."
            )
        tags = [vocabulary.tag_ids.get(tag, 0) for tag in tree.tags]
        relations = [vocabulary.relation_ids.get(relation, 0) for relation in tree.relations]
        endings = [crc32(word[-2:].lower().encode()) % _ENDINGS for word in tree.words]
        marks = [
            _FIRST if root is None else _PREDICATE if node == root else _FURTHER
            for root in predicates
            for node in range(size)
        ]
        return Data(
            edge_index=torch.cat([tree.edge_index + k * size for k in range(count)], dim=1),
            num_nodes=count * size,
            word_id=torch.tensor(self.encoder.words.number(tree.words) * count),
            label_id=torch.tensor([tags * count, relations * count, marks]).t(),
            ending_id=torch.tensor(endings * count),
            sizes=torch.full((count,), size),
        )

    def _write(self, encoded: Sequence[Data]) -> list[tuple[list[int], list[float], list[int]]]:
        """For each reading: its slots' tokens and probabilities, and the further predicates."""
        heaps: list[Any] = []
        for batch, out in self.run(encoded):
            marked = out["further"].split(batch.sizes.tolist())
            further = (own.nonzero().flatten().tolist() for own in marked)
            heaps += zip(out["found"].tolist(), out["probability"].tolist(), further, strict=True)
        return heaps


def exact_match(right: Tensor, groups: Tensor) -> dict[str, float]:
    """From ``right [B, 3]``: the share of sentences with all three, overall and in each group."""
    exact, scores = right.all(1), {}
    for name, members in zip(GROUPS, groups.unbind(1), strict=True):
        if members.any():
            scores[f"{name}.exact"] = share(exact[members])
    return {"exact": share(exact)} | scores
