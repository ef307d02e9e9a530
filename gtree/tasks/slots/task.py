"""The model that writes a sentence into heaps, with its loss, metrics and answers."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad
from torch_geometric.data import Batch, Data
from torch_geometric.utils import scatter

from gtree import nn
from gtree.encoders.options import PretrainedOptions
from gtree.encoders.words import WordEncoder
from gtree.io.tables.examples import TEXT
from gtree.io.text.parsers import is_model_folder
from gtree.io.text.spacy import DEFAULT_PIPELINE
from gtree.nn.dropout import dropout
from gtree.support.progress import note
from gtree.tasks.base import Outputs, Task, as_text, listed, share
from gtree.tasks.clauses import clauses_by_rule
from gtree.tasks.clauses.answers import as_answer
from gtree.tasks.explanation import Explanation
from gtree.tasks.slots.answers import decode, heap_tree, named
from gtree.tasks.slots.by_rule import heaps_by_rule
from gtree.tasks.slots.clause_heap import ClauseHeap
from gtree.tasks.slots.folds import trained_parser
from gtree.tasks.slots.gold import EMPTY
from gtree.tasks.slots.hints import HINTS
from gtree.tasks.slots.options import DEFAULTS, KERNELS, SlotsOptions
from gtree.tasks.slots.prediction import (
    InputSentence,
    labelled_forests,
    learned_clauses,
    learned_heaps,
    rule_heaps,
    sentences_of,
)
from gtree.tasks.slots.readings import (
    CLAUSE,
    ENDINGS,
    FIRST,
    IN_CLAUSE,
    PREDICATE,
    readings,
    word_rows,
)
from gtree.tasks.slots.sentences import with_gold
from gtree.tasks.types import Answer, Text, Texts
from gtree.transforms.vocabulary import UNKNOWN

GROUPS = ("clause", "unseen", "passive", "long")
"""The kinds of sentences that get a score of their own.

``clause``: it has a subject or an object. ``unseen``: a word in its top three slots did not occur
in training. ``passive``: its root is passive. ``long``: it has over 25 words.
"""

_LONG = 25
_LABEL_SIZE = 32
_OF_THE_PARSER = "encoder", "encoder_layers", "fine_tune", "encoder_lr", "vectors", "cpu"


class Slots(Task):
    """Finds who did what to whom: the task ``slots``.

    The answer is a heap: a binary tree of slots, with a predicate at the root, its subject on the
    left and its object on the right. A subject or object that is a clause has its own below it.

    The first pass over a sentence fills the main heap, and finds any further main predicates, such
    as a conjoined verb. The sentence is then read again for each of those, with that word marked.

    Args:
        encoder: Gives the word vectors.
        kernel: What decides a word's slot: ``"structure"``, ``"content"``, ``"position"``, or
            ``"pointer"``, a baseline with no tree layer and no competition between slots.
        trees: ``"parsed"`` reads the pipeline's parse of the words, with its tags and relations.
            ``"gold"`` reads the given tree and tags, without relations.
        depth: The depth of a heap. Each level past 1 makes room for a clause within a clause.
        clauses: Also learn the roles of every clause, for :meth:`clauses`.
        hints: Also read the slots and clauses that the rules find in the parse.
        **rest: Settings that matter only for preparing the data, such as ``folds``. They are
            ignored here.
    """

    name = "slots"
    selection = "all_slots"
    inputs = TEXT
    options = SlotsOptions
    defaults = DEFAULTS
    encoder_type = WordEncoder
    encoder_options = (PretrainedOptions,)
    encoder: WordEncoder

    def __init__(
        self,
        encoder: WordEncoder,
        *,
        kernel: str = SlotsOptions.kernel,
        trees: str = SlotsOptions.trees,
        depth: int = SlotsOptions.depth,
        clauses: bool = False,
        hints: bool = False,
        **rest: Any,
    ) -> None:
        if unknown := rest.keys() - set(self.settings):
            raise TypeError(f"Slots takes no argument {min(unknown)!r}.")
        super().__init__(encoder, kernel=kernel, trees=trees, depth=depth)
        self.head |= {name: True for name, on in (("clauses", clauses), ("hints", hints)) if on}
        vocabulary, config = encoder.words.vocabulary, encoder.config
        sizes = vocabulary.num_tags, vocabulary.num_relations, CLAUSE + 1 if clauses else IN_CLAUSE
        self.labels = torch.nn.ModuleList(torch.nn.Embedding(n, _LABEL_SIZE) for n in sizes)
        for weight in self.labels.parameters():
            torch.nn.init.normal_(weight, std=0.2)  # So that the words are not drowned out.
        self.endings = torch.nn.Embedding.from_pretrained(
            torch.zeros(ENDINGS, _LABEL_SIZE), freeze=False
        )
        self.hints = torch.nn.EmbeddingBag(HINTS, _LABEL_SIZE, mode="sum") if hints else None
        channels = config.word_size + (len(sizes) + 1 + bool(hints)) * _LABEL_SIZE
        writer = KERNELS[kernel](channels, config.hidden)
        self.heap = nn.TreeHeap(channels, depth=depth, kernel=writer, exclusive=kernel != "pointer")
        self.further = torch.nn.Linear(self.heap.kernel.out_channels, 1)
        self.clause_heap, self._warned = None, False
        if clauses:
            size = self.heap.kernel.out_channels
            self.clause_heap = ClauseHeap(size, exclusive=kernel != "pointer")

    @classmethod
    def settle(cls, splits: Mapping[str, Any], settings: Any) -> dict[str, Any]:
        pipeline = settings.pipeline
        if settings.learn_parser:
            if pipeline != DEFAULT_PIPELINE:
                raise ValueError(
                    "learn_parser trains the pipeline itself, so give no other pipeline."
                )
            of_parser = {key: getattr(settings, key) for key in _OF_THE_PARSER}
            of_parser = {k: v for k, v in of_parser.items() if v != getattr(type(settings), k)}
            if settings.parser_epochs:
                of_parser["epochs"] = settings.parser_epochs
            pipeline = trained_parser(splits["train"], splits.get("dev"), of_parser)
        if not is_model_folder(pipeline) or settings.trees == "gold":
            if settings.folds != type(settings).folds:
                note("the setting 'folds' has no effect without a parser of gtree's.")
            return {}
        on = {name: getattr(settings, name) is not False for name in ("clauses", "hints")}
        return {"pipeline": pipeline} | on

    @classmethod
    def prepare(
        cls, examples: Iterable[Data], head: dict[str, Any], pipeline: str, processes: int = 1
    ) -> Iterable[Data]:
        parser = pipeline if head["trees"] == "parsed" else None
        clauses, folds = head.get("clauses", False), head.get("by_folds", 0)
        return with_gold(examples, head["depth"], parser, processes, clauses=clauses, folds=folds)

    @classmethod
    def prepare_training(
        cls, examples: Iterable[Data], head: dict[str, Any], pipeline: str, processes: int = 1
    ) -> Iterable[Data]:
        folds = head.get("folds", 1)
        by_folds = {"by_folds": folds if folds > 1 else 0}
        return cls.prepare(examples, head | by_folds, pipeline, processes)

    def encode(self, data: Data) -> Data:
        """Encode an example that has been through :meth:`prepare`."""
        top = [node for node in data.gold[0, :3].tolist() if node != EMPTY]
        ids = self.encoder.words.vocabulary.number(data.words[node] for node in top)
        groups = [len(top) > 1, UNKNOWN in ids, data.passive, data.num_nodes > _LONG]
        further = data.gold[1:, 0].tolist()
        clauses = [] if self.clause_heap is None else data.gold_clauses[:, 0].tolist()
        encoded = readings(self, data, [None, *further], clauses)
        if self.clause_heap is not None:
            encoded.update(self.clause_heap.targets(data, encoded))
        encoded.is_further = torch.zeros(encoded.num_nodes, dtype=torch.bool)
        encoded.is_further[further] = True
        if self.head["trees"] == "parsed":
            heaps, right = heaps_by_rule(data, self.head["depth"]), data.gold.tolist()
            encoded.rule_is_right = torch.tensor([[heaps[0][:3] == right[0][:3], heaps == right]])
        gold = pad(data.gold, (0, 0, 0, len(clauses)), value=EMPTY)
        return encoded.update({"gold": gold, "groups": torch.tensor([groups])})

    def forward(self, batch: Batch) -> Outputs:
        ids = batch.label_id.unbind(1)
        labels = [table(column) for table, column in zip(self.labels, ids, strict=True)]
        if self.hints is not None:
            labels.append(self.hints(batch.hint_id))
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

        nodes, probability = decode(heap)
        marked = (ids[2] == PREDICATE).nonzero().flatten()
        nodes[reading[marked], 0] = marked
        probability[reading[marked], 0] = heap.tokens[marked, 0].detach()
        if "chosen" in batch:  # The rule has filled the heaps, and the model only rates them.
            nodes = torch.where(batch.chosen < 0, batch.chosen, batch.chosen + start)
            probability = heap.log_prob(nodes).detach().exp()
        is_root = torch.arange(len(x), device=x.device) == nodes[reading, 0]
        outputs = {
            "nodes": torch.where(nodes < 0, nodes, nodes - start),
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
        scored = {key: value for key, value in outputs.items() if key.startswith("clause_")}
        if "rule_is_right" in batch:
            scored["rule_is_right"] = batch.rule_is_right
        return scored | {
            "loss": scatter(losses * in_first, reading, 0, size) - (log_prob * ~is_clause).sum(1),
            "right": (outputs["nodes"] == batch.gold) | is_clause,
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
        if "rule_is_right" in outputs:
            scores["rule_exact"], scores["rule_all_slots"] = map(
                share, outputs["rule_is_right"].t()
            )
        if self.clause_heap is not None:
            scores |= self.clause_heap.metrics(outputs, with_rule=self.head["trees"] == "parsed")
        return scores

    def predict(self, inputs: Texts, *, by: str = "auto") -> list[Answer]:
        """Fill heaps from texts, lists of words, or dependency graphs.

        Each answer has ``text`` and ``heaps``, one for each main predicate. A heap is a dictionary
        of slots: ``root``, ``subject``, ``object``, and any lower slot that is filled, such as
        ``object.subject``. A slot has its ``word``, the word's index ``token``, and the model's
        ``probability`` of that choice. ``word`` and ``token`` are ``None`` for an empty slot.

        Args:
            inputs: Texts, lists of words, or dependency graphs.
            by: Who chooses the words: ``"model"``, or ``"rule"`` for a fixed rule on the parser's
                trees. ``"auto"`` takes the rule if it had more dev sentences wholly right.
        """
        if by == "rule" and self.head["trees"] != "parsed":
            raise ValueError("This model reads trees without relations, so only by='model' works.")
        by_rule = self._takes_rule(by, model="all_slots", rule="rule_all_slots")
        inputs = listed(inputs)
        sentences = self._sentences(inputs)
        heaps = (rule_heaps if by_rule else learned_heaps)(self, [s.tree for s in sentences])
        answers: list[Answer] = [{"text": as_text(text), "heaps": []} for text in inputs]
        for (number, tokens, tree), of_sentence in zip(sentences, heaps, strict=True):
            for nodes, probabilities, _ in of_sentence:
                answers[number]["heaps"].append(named(nodes, probabilities, tree.words, tokens))
        return answers

    def clauses(self, texts: Texts, *, by: str = "auto") -> list[Answer]:
        """List every clause of each text, including relative and adverbial ones.

        Args:
            texts: Texts, lists of words, or dependency graphs.
            by: ``"model"`` for the learned heaps, or ``"rule"`` for a fixed rule on the parser's
                trees. ``"auto"`` takes whichever had the higher dev F1, and the rule if the model
                has not learned clauses.

        Returns:
            For each text, ``text`` and ``clauses``. A clause maps ``predicate``, ``subject``,
                ``object``, ``recipient`` and ``negation`` to a phrase or ``None``. A phrase has its
                ``text``, the character offsets ``start`` and ``end``, and its head's ``word`` and
                index ``token``. The predicate also has ``modifiers``: the clause's other phrases,
                such as place and time, each with its ``preposition`` or ``None``.

        Example::

            model = gtree.train("slots", "datasets/samples/sentences.conllu", epochs=1)
            (answer,) = model.clauses("The guard did not fire.")
            print(answer["clauses"][0]["subject"]["text"])  # The guard
        """
        by_rule = self._takes_rule(by, model="clauses.f1", rule="clauses.rule_f1")
        if by == "model" and self.clause_heap is None:
            raise ValueError("This model has not learned clauses. Train one with --clauses.")
        texts = listed(texts)
        forests = labelled_forests(self, texts)
        if by_rule or self.clause_heap is None:
            return list(map(clauses_by_rule, texts, forests))
        return list(map(as_answer, texts, forests, learned_clauses(self, forests)))

    def describe(self, answer: Answer) -> list[str]:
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
            of_sentence = [heap for heap in heaps if heap["root"]["token"] in tokens]
            parts += [
                Explanation(tree, style="arcs"),
                Explanation(heap_tree(of_sentence), style="tree"),
            ]
        return replace(parts[0], below=parts[1:]) if parts else Explanation(heap_tree([]))

    def _takes_rule(self, by: str, *, model: str, rule: str) -> bool:
        """Whether the rule answers. ``model`` and ``rule`` name the dev scores that decide."""
        if by not in ("auto", "model", "rule"):
            raise ValueError(f"by must be auto, model or rule, got {by!r}.")
        scores = self.record.get("metrics", {})
        rule_wins = scores.get(f"dev.{rule}", 0) > scores.get(f"dev.{model}", 0)
        return by == "rule" or (by == "auto" and rule_wins)

    def _sentences(self, inputs: list[Text]) -> list[InputSentence]:
        has_text = not all(isinstance(text, Data) for text in inputs)
        if self.head["trees"] != "parsed" and has_text and not self._warned:
            self._warned = True
            note(
                "this model was trained on gold trees, and spaCy's are drawn differently. "
                "Give it CoNLL-U, or train one without --trees gold."
            )
        return sentences_of(self, inputs)


def exact_match(right: Tensor, groups: Tensor) -> dict[str, float]:
    """Return the share of sentences with root, subject and object right, in all and by group.

    Args:
        right: ``[sentences, 3]``, whether each of the three slots is right.
        groups: ``[sentences, 4]``, whether each sentence belongs to each of ``GROUPS``.
    """
    exact, scores = right.all(1), {}
    for name, members in zip(GROUPS, groups.unbind(1), strict=True):
        if members.any():
            scores[f"{name}.exact"] = share(exact[members])
    return {"exact": share(exact)} | scores
