"""The model that writes a sentence into heaps, with its loss, metrics and answers."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad
from torch_geometric.data import Batch, Data
from torch_geometric.utils import scatter

from gtree import nn
from gtree.io.examples import TEXT, treebank
from gtree.io.parsers import is_model_folder, load_parser
from gtree.io.progress import say
from gtree.io.spacy import DEFAULT_PIPELINE
from gtree.io.text import PathLike
from gtree.options import POSITIVE, Options, one_of, option, up_to
from gtree.tasks.base import Outputs, Task, as_text, share
from gtree.tasks.clauses import Clause, clauses_by_rule
from gtree.tasks.clauses.answers import as_answer
from gtree.tasks.dropout import dropout
from gtree.tasks.encoder import PretrainedWords
from gtree.tasks.explanation import Explanation
from gtree.tasks.options import trees_option
from gtree.tasks.slots.answers import decode, heap_tree, named
from gtree.tasks.slots.clause_heap import ClauseHeap
from gtree.tasks.slots.folds import trained_parser
from gtree.tasks.slots.gold import EMPTY
from gtree.tasks.slots.readings import (
    CLAUSE,
    ENDINGS,
    FIRST,
    IN_CLAUSE,
    MAX_HEAPS,
    PREDICATE,
    readings,
    word_rows,
)
from gtree.tasks.slots.sentences import split_forest, unlabelled, with_gold
from gtree.transforms.vocabulary import UNKNOWN

__all__ = ["GROUPS", "KERNELS", "MAX_HEAPS", "Slots", "SlotsOptions", "exact_match"]

KERNELS: dict[str, Callable[[int, int], torch.nn.Module]] = {
    "structure": nn.StructureKernel,
    "content": nn.ContentKernel,
    "position": lambda *_: nn.PositionKernel(64),
    "pointer": nn.SequenceKernel,
}
GROUPS = ("clause", "unseen", "passive", "long")

_LONG = 25
_LABEL_SIZE = 32
_OF_THE_PARSER = "encoder", "encoder_layers", "fine_tune", "encoder_lr", "vectors", "cpu"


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
    learn_parser: bool = option(
        False, "First train a dependency parser on the treebank, and read its trees, not spaCy's."
    )
    parser_epochs: int | None = option(None, "The epochs of that parser.", POSITIVE)
    folds: int = option(
        3,
        "If gtree's parser was trained on this text, parse each of so many parts with a parser of "
        "the others. With 1, the parser reads its own training text.",
        up_to(20),
    )
    clauses: bool | None = option(
        None,
        "Also learn every clause, with its recipient and negation. By default, if the parser is "
        "gtree's.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        is_used = self.learn_parser or self.parser_epochs is None
        self._require("parser_epochs", is_used, "used with learn_parser")
        self._require(
            "trees", self.trees == "parsed" or not self.learn_parser, "parsed to learn a parser"
        )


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
        clauses: Also fill a heap for every clause, for :meth:`clauses`.
        **rest: The settings that matter only before the model exists.
    """

    name = "slots"
    selection = "all_slots"
    inputs = TEXT
    options = SlotsOptions
    defaults = _DEFAULTS
    recipes = "gtree.tasks.slots.recipes:RECIPES"
    encoder_type = PretrainedWords
    encoder: PretrainedWords

    def __init__(
        self,
        encoder: PretrainedWords,
        *,
        kernel: str = "structure",
        trees: str = "parsed",
        depth: int = 3,
        clauses: bool = False,
        **rest: Any,
    ) -> None:
        if unknown := rest.keys() - set(self.settings):
            raise TypeError(f"Slots takes no argument {min(unknown)!r}.")
        super().__init__(encoder, kernel=kernel, trees=trees, depth=depth)
        self.head |= {"clauses": True} if clauses else {}
        vocabulary, config = encoder.words.vocabulary, encoder.config
        sizes = vocabulary.num_tags, vocabulary.num_relations, CLAUSE + 1 if clauses else IN_CLAUSE
        self.labels = torch.nn.ModuleList(torch.nn.Embedding(n, _LABEL_SIZE) for n in sizes)
        for weight in self.labels.parameters():
            torch.nn.init.normal_(weight, std=0.2)  # So that the words are not drowned out.
        self.endings = torch.nn.Embedding.from_pretrained(
            torch.zeros(ENDINGS, _LABEL_SIZE), freeze=False
        )
        channels = config.word_size + (len(sizes) + 1) * _LABEL_SIZE
        writer = KERNELS[kernel](channels, config.hidden)
        self.heap = nn.TreeHeap(channels, depth=depth, kernel=writer, exclusive=kernel != "pointer")
        self.further = torch.nn.Linear(self.heap.kernel.out_channels, 1)
        self.clause_heap, self._warned = None, False
        if clauses:
            size = self.heap.kernel.out_channels
            self.clause_heap = ClauseHeap(size, exclusive=kernel != "pointer")

    @classmethod
    def stream(cls, path: PathLike, pipeline: str, processes: int = 1) -> Iterator[Data]:
        return treebank(path)

    @classmethod
    def settle(cls, splits: Mapping[str, Any], settings: Any) -> dict[str, Any]:
        pipeline = settings.pipeline
        if settings.learn_parser:
            if pipeline != DEFAULT_PIPELINE:
                raise ValueError("Give either a pipeline, or learn_parser to train one.")
            own = {key: getattr(settings, key) for key in _OF_THE_PARSER}
            own = {k: v for k, v in own.items() if v != getattr(type(settings), k)}
            own |= {"epochs": settings.parser_epochs} if settings.parser_epochs else {}
            pipeline = trained_parser(splits["train"], splits.get("dev"), own)
        if not is_model_folder(pipeline) or settings.trees == "gold":
            if settings.folds != type(settings).folds:
                say("Note: the setting 'folds' has no effect without a parser of gtree's.")
            return {}
        return {"pipeline": pipeline, "clauses": settings.clauses is not False}

    @classmethod
    def prepare(
        cls, examples: Iterable[Data], head: dict[str, Any], pipeline: str, processes: int = 1
    ) -> Iterable[Data]:
        parser = pipeline if head["trees"] == "parsed" else None
        own = {"clauses": head.get("clauses", False), "folds": head.get("by_folds", 0)}
        return with_gold(examples, head["depth"], parser, processes, **own)

    @classmethod
    def prepare_training(
        cls, examples: Iterable[Data], head: dict[str, Any], pipeline: str, processes: int = 1
    ) -> Iterable[Data]:
        folds = head.get("folds", 1)
        return cls.prepare(examples, head | {"by_folds": folds * (folds > 1)}, pipeline, processes)

    def encode(self, data: Data) -> Data:
        """From an example that has been through :meth:`prepare`."""
        top = [node for node in data.gold[0, :3].tolist() if node != EMPTY]
        ids = self.encoder.words.vocabulary.number(data.words[node] for node in top)
        groups = [len(top) > 1, UNKNOWN in ids, data.passive, data.num_nodes > _LONG]
        further = data.gold[1:, 0].tolist()
        clauses = [] if self.clause_heap is None else data.gold_clauses[:, 0].tolist()
        encoded = readings(self.encoder, data, [None, *further], clauses)
        if self.clause_heap is not None:
            encoded.update(self.clause_heap.targets(data, encoded))
        encoded.is_further = torch.zeros(encoded.num_nodes, dtype=torch.bool)
        encoded.is_further[further] = True
        gold = pad(data.gold, (0, 0, 0, len(clauses)), value=EMPTY)
        return encoded.update({"gold": gold, "groups": torch.tensor([groups])})

    def forward(self, batch: Batch) -> Outputs:
        ids = batch.label_id.unbind(1)
        labels = [table(own) for table, own in zip(self.labels, ids, strict=True)]
        endings = self.endings(batch.ending_id)
        if self.training:  # An ending that training never saw is all zeros too.
            endings = endings * (
                torch.rand_like(endings[:, :1]) >= self.encoder.config.word_dropout
            )
        words = self.encoder(batch)
        if self.encoder.pretrained is not None:
            words = words.index_select(0, word_rows(batch))
        x = torch.cat([words, *labels, endings], dim=1)
        size, reading = len(batch.sizes), torch.repeat_interleave(batch.sizes, output_size=len(x))
        schedule = getattr(batch, "schedule", None)
        features = self.heap.kernel(x, batch.edge_index, reading, schedule=schedule)
        features = dropout(features, self.encoder.config.dropout, self.training)
        heap = self.heap.write(x[:, :0], features, reading, size)  # No slot vector is read.
        start = (batch.sizes.cumsum(0) - batch.sizes).unsqueeze(1)
        further, in_first = self.further(features).squeeze(1), ids[2] == FIRST

        found, probability = decode(heap)
        marked = (ids[2] == PREDICATE).nonzero().flatten()
        found[reading[marked], 0] = marked
        probability[reading[marked], 0] = heap.tokens[marked, 0].detach()
        is_root = torch.arange(len(x), device=x.device) == found[reading, 0]
        outputs = {
            "found": torch.where(found < 0, found, found - start),
            "probability": probability,
            "further": (further > 0) & in_first & ~is_root,
        }
        if self.clause_heap is not None:
            outputs |= self.clause_heap(features, batch, reading, start)
        if "gold" not in batch:
            return outputs
        missed = (outputs["further"] != batch.is_further).float()
        losses = binary_cross_entropy_with_logits(
            further, batch.is_further.to(further), reduction="none"
        )
        log_prob = heap.log_prob(torch.where(batch.gold < 0, batch.gold, batch.gold + start))
        is_clause = ids[2][start] >= IN_CLAUSE
        return {key: value for key, value in outputs.items() if key.startswith("clause_")} | {
            "loss": scatter(losses * in_first, reading, 0, size) - (log_prob * ~is_clause).sum(1),
            "right": (outputs["found"] == batch.gold) | is_clause,
            "complete": scatter(missed, reading, 0, size) == 0,
            "first": in_first[start[:, 0]],
            "groups": batch.groups,
        }

    def loss(self, outputs: Outputs) -> Tensor:
        total = sum(outputs[key].sum() for key in ("loss", "clause_loss") if key in outputs)
        return torch.as_tensor(total) / len(outputs["groups"])

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        first, wrong = outputs["first"], ~(outputs["right"].all(1) & outputs["complete"])
        faults = scatter(wrong.long(), first.cumsum(0) - 1)
        scores = exact_match(outputs["right"][first, :3], outputs["groups"])
        scores["all_slots"] = share(faults == 0)
        if self.clause_heap is not None:
            scores |= self.clause_heap.metrics(outputs, with_rule=self.head["trees"] == "parsed")
        return scores

    def predict(self, inputs: Any) -> list[dict[str, Any]]:
        """Fill heaps from texts, lists of words, or dependency graphs.

        Each answer has ``text`` and ``heaps``. A heap maps ``root``, ``subject``, ``object`` and
        any lower slot that is filled, such as ``object.subject``, to its ``word``, ``token`` number
        and ``probability``. The first two are ``None`` for an empty slot.
        """
        inputs = [inputs] if isinstance(inputs, str | Data) else list(inputs)
        sentences = self._sentences(inputs)
        main = self._write([readings(self.encoder, tree, [None]) for _, _, tree in sentences])
        again = [
            readings(self.encoder, tree, further)
            for (_, _, tree), (_, _, further) in zip(sentences, main, strict=True)
            if further
        ]
        others = iter(self._write(again))

        answers: list[dict[str, Any]] = [{"text": as_text(text), "heaps": []} for text in inputs]
        for (number, tokens, tree), heap in zip(sentences, main, strict=True):
            for found, probability, _ in (heap, *(next(others) for _ in heap[2])):
                answers[number]["heaps"].append(named(found, probability, tree.words, tokens))
        return answers

    def clauses(self, texts: Any, *, by: str = "auto") -> list[dict[str, Any]]:
        """Every clause of each text, relative and adverbial ones too.

        Args:
            texts: Texts, lists of words, or dependency graphs.
            by: ``"model"``, or ``"rule"`` for the rule on the parser's trees. ``"auto"`` takes the
                one with the higher dev F1, and the rule if the model has not learned clauses.

        Returns:
            For each text, ``text`` and ``clauses``. A clause maps ``predicate``, ``subject``,
            ``object``, ``recipient`` and ``negation`` to ``None`` or a phrase. A phrase has its
            ``text``, the characters ``start`` and ``end``, and its head's ``word`` and ``token``.

        Example::

            (answer,) = model.clauses("The guard, who was asleep, did not fire.")
            [clause["subject"]["text"] for clause in answer["clauses"]]
        """
        if by not in ("auto", "model", "rule"):
            raise ValueError(f"by must be auto, model or rule, got {by!r}.")
        if by == "model" and self.clause_heap is None:
            raise ValueError("This model has not learned clauses. Train one with --clauses.")
        texts = [texts] if isinstance(texts, str | Data) else list(texts)
        forests, dev = self._forests(texts), self.record.get("metrics", {})
        rule_wins = dev.get("dev.clauses.rule_f1", 0) > dev.get("dev.clauses.f1", 0)
        if by == "rule" or self.clause_heap is None or (by == "auto" and rule_wins):
            return list(map(clauses_by_rule, texts, forests))
        return list(map(as_answer, texts, forests, self._learned_clauses(forests)))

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
        """Each sentence's tree, and below it the sentence's heaps."""
        heaps, parts = self.predict([given])[0]["heaps"], []
        for _, tokens, tree in self._sentences([given]):
            own = [heap for heap in heaps if heap["root"]["token"] in tokens]
            parts += [Explanation(tree, style="arcs"), Explanation(heap_tree(own), style="tree")]
        return replace(parts[0], below=parts[1:]) if parts else Explanation(heap_tree([]))

    def _forests(self, texts: list[Any]) -> list[Data]:
        """The labelled trees that the model reads, a forest for each input."""
        if self.head["trees"] == "gold":
            return self.parse(texts)
        if is_model_folder(self.encoder.pipeline):  # It knows where its words stand.
            return load_parser(self.encoder.pipeline).parse(texts)
        return self.parse([text.words if isinstance(text, Data) else text for text in texts])

    def _learned_clauses(self, forests: list[Data]) -> list[list[Clause]]:
        shown = (lambda tree: tree) if self.head["trees"] == "parsed" else unlabelled
        sentences = [
            (n, own, shown(t)) for n, f in enumerate(forests) for own, t in split_forest(f)
        ]
        predicates: list[list[int]] = []
        for batch, out in self.run([readings(self.encoder, t, [None]) for _, _, t in sentences]):
            marked = out["predicates"].split(batch.sizes.tolist())
            predicates += (own.nonzero().flatten().tolist() for own in marked)
        pairs = list(zip(sentences, predicates, strict=True))
        again = [readings(self.encoder, tree, [], own) for (_, _, tree), own in pairs if own]
        roles = (row for _, out in self.run(again) for row in out["roles"].tolist())
        found: list[list[Clause]] = [[] for _ in forests]
        for (number, tokens, _), own in pairs:
            for predicate in own:
                nodes = predicate, *(EMPTY if n == predicate else n for n in next(roles)[1:])
                found[number].append(Clause(*(EMPTY if n == EMPTY else tokens[n] for n in nodes)))
        return found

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
