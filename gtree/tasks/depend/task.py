"""The dependency parser as a task: its examples, loss, metrics and answers."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import tee
from typing import Any
from zlib import crc32

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch_geometric.data import Batch, Data

from gtree.graph import NO_LABEL, TreeLoader
from gtree.graph.convention import heads_of
from gtree.io.tables.examples import TEXT
from gtree.io.text.spacy import check_text
from gtree.tasks.base import Outputs, Task, as_text, listed, share
from gtree.tasks.clauses import clauses_by_rule
from gtree.tasks.depend.biaffine import Biaffine
from gtree.tasks.depend.boundaries import Boundaries, SplittingEncoder, as_spans, token_starts
from gtree.tasks.depend.decoding import best_tree
from gtree.tasks.depend.options import DEFAULTS, DependOptions
from gtree.tasks.depend.paragraphs import paragraphs
from gtree.tasks.depend.scoring import attachment_scores, document_scores, universal
from gtree.tasks.depend.sentence import Sentence, Spans
from gtree.tasks.depend.splitting import Splitter, plan_splitting
from gtree.tasks.depend.tokens import spacy_tokens
from gtree.tasks.depend.trees import (
    Analysis,
    as_forest,
    as_sentence,
    check_length,
    checked_example,
    fingerprint,
    numbered_conllu,
    within_limit,
)
from gtree.tasks.explanation import Explanation
from gtree.tasks.types import Answer, Texts

ROOT = "root"

_AT_ONCE = 4000
"""The most words, or characters, of one batch in prediction."""


class DependencyParser(Task):
    """A dependency parser and tagger for any treebank: the task ``depend``.

    It is the biaffine parser of Dozat and Manning (2017). Each sentence gets one tree, whose arcs
    may cross. The model's folder can be given wherever gtree takes a spaCy pipeline.

    Args:
        encoder: Gives each word's state.
        **head: The results of :meth:`plan_head` and :meth:`estimate`, and the setting
            ``boundaries``.

    Example::

        parser = gtree.train("depend", "datasets/samples/sentences.conllu", epochs=1, bilstm=16)
        (answer,) = parser.predict("The dog barked.")
        print(answer["words"])  # ['The', 'dog', 'barked', '.']
    """

    name = "depend"
    selection = "las"
    inputs = TEXT
    options = DependOptions
    defaults = DEFAULTS
    head_files = "contractions", "seen", "word_splitter", "sentence_ends"
    is_pipeline = True
    encoder_type = SplittingEncoder
    encoder: SplittingEncoder

    def __init__(self, encoder: SplittingEncoder, **head: Any) -> None:
        super().__init__(encoder, **head)
        self.tags, self.relations, config = head["tags"], head["relations"], encoder.config
        self._tag_ids = {tag: number for number, tag in enumerate(self.tags)}
        self._relation_ids = {relation: number for number, relation in enumerate(self.relations)}
        self.tagger = torch.nn.Linear(encoder.out_channels, len(self.tags))
        sizes = encoder.out_channels, config.hidden, len(self.relations)
        self.scorer = Biaffine(*sizes, config.dropout)
        encoder.boundaries = Boundaries(encoder) if head["learns_boundaries"] else None

    @classmethod
    def plan_head(cls, splits: Sequence[Iterable[Data]], **settings: Any) -> dict[str, Any]:
        """Learn from the treebank how raw text will be split into sentences and words."""
        return plan_splitting(splits, settings.get("language"), settings["boundaries"])

    @classmethod
    def estimate(cls, training: Iterable[Data]) -> dict[str, Any]:
        """Collect the ``tags`` and ``relations``, and in ``seen`` a hash of each sentence."""
        tags, relations, seen = set[str](), set[str](), set[int]()
        for tree in training:
            tags.update(tree.tags)
            relations.update(tree.relations[node] for node in tree.edge_index[0].tolist())
            seen.add(fingerprint(tree.words))
        relations = {relation for relation in relations if universal(relation) != ROOT}
        return {
            "tags": sorted(tags),
            "relations": sorted(relations or {"dep"}),
            "seen": sorted(seen),
        }

    def encode(self, data: Data) -> Data:
        return next(self.encode_all([data]))

    def encode_all(self, prepared: Iterable[Data]) -> Iterator[Data]:
        trees, again = tee(map(checked_example, prepared))
        encoded = self.encoder.precompute(map(self._with_targets, trees))
        if self.encoder.boundaries is None:
            return encoded
        sentences, texts = tee(map(Sentence.of_tree, again))
        letters = Boundaries.read(self.encoder, (written.text for written in texts), cache=True)
        return (
            data.update(more).update({"begins": token_starts(sentence)})
            for data, more, sentence in zip(encoded, letters, sentences, strict=True)
        )

    def forward(self, batch: Batch) -> Outputs:
        h, sizes = self.encoder(batch), batch.ptr.diff().tolist()
        views, tags, first = self.scorer(h), self.tagger(h), batch.ptr[batch.batch]
        arcs, outputs = list(self.scorer.arcs(views, sizes)), {}
        if "head" in batch:
            relations = self.scorer.relations(views, batch.head + first)
            loss = sum(
                cross_entropy(scores, batch.head[rows], reduction="sum") for rows, scores in arcs
            )
            for logits, gold in ((tags, batch.tag_id), (relations, batch.relation_id)):
                loss = loss + cross_entropy(logits, gold, reduction="sum")
            if "begins" in batch:
                logits = self.encoder.boundaries(self.encoder, batch)
                begins = batch.begins.to(logits)
                loss = loss + binary_cross_entropy_with_logits(logits, begins, reduction="sum")
                outputs["right_boundary"] = (logits > 0) == batch.begins
            outputs["loss"] = torch.as_tensor(loss).view(1) / batch.num_graphs
        if self.training:
            return outputs
        head = _decoded(arcs, batch.batch, sizes)
        relation = self.scorer.relations(views, head + first).argmax(1)
        outputs |= {"head": head, "relation": relation, "tag": tags.argmax(1)}
        if "head" in batch:
            is_root = head + first == torch.arange(len(head), device=head.device)
            kind = head.new_tensor([_kind(relation) for relation in self.relations])[relation]
            outputs["right_head"] = head == batch.head
            outputs["right_arc"] = outputs["right_head"] & (is_root | (kind == batch.kind))
            outputs["right_tag"] = outputs["tag"] == batch.tag_id
        return outputs

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        names = {"las": "arc", "uas": "head", "upos": "tag", "boundary_accuracy": "boundary"}
        correct = {name: outputs.get(f"right_{what}") for name, what in names.items()}
        return {name: share(right) for name, right in correct.items() if right is not None}

    def evaluate(self, examples: Iterable[Data]) -> dict[str, float]:
        """Score the parser on gold trees, by the rules of CoNLL 2018.

        Returns:
            Scores without a prefix, given the trees' words; ``raw.*``, given each sentence's text;
                and ``document.*``, given running text, in which only paragraphs are marked.
        """
        trees = list(examples)
        return super().evaluate(trees) | self.evaluate_raw(trees)

    def evaluate_raw(self, trees: Sequence[Data]) -> dict[str, float]:
        """Return only the ``raw.*`` and ``document.*`` scores of :meth:`evaluate`."""
        texts = [paragraph.text for tree in trees for paragraph in paragraphs([tree])]
        raw = attachment_scores(trees, self.parse(texts))
        split = self.split([paragraph.text for paragraph in paragraphs(trees)])
        parses = self.parse_split([list(within_limit(sentences)) for sentences in split])
        whole = document_scores(trees, parses)
        scores = {"raw": raw, "document": whole}
        return {f"{kind}.{name}": scores[kind][name] for kind in scores for name in scores[kind]}

    @cached_property
    def splitter(self) -> Splitter:
        """Turns a text's tokens into sentences of words."""
        return Splitter(self.head)

    def split(self, texts: Texts) -> list[list[Sentence]]:
        """Split each text into sentences. A list of words, or a graph, is always one sentence."""
        texts = listed(texts)
        for text in texts:
            if not isinstance(text, Data):
                check_text(text)
        spans = iter(self.token_spans([text for text in texts if isinstance(text, str)]))
        return [
            list(self.splitter.sentences(text, next(spans)))
            if isinstance(text, str)
            else [sentence for sentence in [as_sentence(text)] if sentence.tokens]
            for text in texts
        ]

    def token_spans(self, texts: list[str]) -> Iterator[Spans]:
        """Yield the offsets of each text's tokens."""
        if self.encoder.boundaries is None:
            yield from (spacy_tokens(text, self.head["language"]) for text in texts)
            return
        begins: list[Tensor] = []
        worded = [text for text in texts if text.strip()]
        read = Boundaries.read(self.encoder, worded, cache=False)
        for batch in self._batches(d.update({"num_nodes": len(d.letter_id)}) for d in read):
            with self.inference():
                logits = self.encoder.boundaries(self.encoder, batch)
            begins += (logits > 0).cpu().split(batch.letter_total.tolist())
        by_text, spaced = iter(begins), self.head["spaced_words"]
        for text in texts:
            yield (
                as_spans(text, next(by_text).tolist(), spaced_words=spaced) if text.strip() else []
            )

    def parse(self, texts: Texts) -> list[Data]:
        """Return a graph for each text, list of words or graph, with a tree for each sentence.

        A graph also has its CoNLL-U lines in ``conllu``, and in ``offsets [words, 2]`` the
        characters at which each word starts and ends.
        """
        return self.parse_split(self.split(texts))

    def parse_split(
        self, texts: Sequence[Sequence[Sentence]], *, cache: bool = False
    ) -> list[Data]:
        """As :meth:`parse`, for texts that have been through :meth:`split`.

        With ``cache``, a frozen encoder's features come from the cache that training uses.
        """
        words = [sentence.words for text in texts for sentence in text]
        analyses = iter(self._analyse(words, cache=cache))
        return [as_forest((sentence, next(analyses)) for sentence in text) for text in texts]

    def predict(self, inputs: Texts, *, first: int = 1) -> list[Answer]:
        """Parse texts, lists of words, or the words of graphs.

        Args:
            inputs: One text or graph, or a list of inputs.
            first: The ``sent_id`` of the first input in ``conllu``. A graph that came with a
                ``sent_id`` keeps its own.

        Returns:
            For each input, its ``text``; the lists ``words``, ``tags``, ``relations`` and
                ``heads``; and the same parse as a string in ``conllu``. Heads count from 0, and a
                root's is -1.
        """
        inputs = listed(inputs)
        return [
            {"text": as_text(text), "words": tree.words, "tags": tree.tags}
            | {
                "relations": tree.relations,
                "heads": heads_of(tree),
                "conllu": numbered_conllu(tree, number),
            }
            for number, (text, tree) in enumerate(
                zip(inputs, self.parse(inputs), strict=True), first
            )
        ]

    def clauses(self, texts: Texts) -> list[Answer]:
        """Parse each text and find its clauses by rule, as :meth:`gtree.tasks.Slots.clauses`."""
        texts = listed(texts)
        return list(map(clauses_by_rule, texts, self.parse(texts)))

    def describe(self, answer: Answer) -> list[str]:
        return [answer["conllu"]]

    def explain(self, given: Any) -> Explanation:
        return Explanation(self.parse([given])[0], style="arcs")

    def _with_targets(self, tree: Data) -> Data:
        heads = heads_of(tree)
        relations = [
            "" if head < 0 else name for head, name in zip(heads, tree.relations, strict=True)
        ]
        return Data(
            num_nodes=tree.num_nodes,
            head=torch.tensor([word if head < 0 else head for word, head in enumerate(heads)]),
            tag_id=torch.tensor([self._tag_ids.get(tag, NO_LABEL) for tag in tree.tags]),
            relation_id=torch.tensor(
                [self._relation_ids.get(name, NO_LABEL) for name in relations]
            ),
            kind=torch.tensor(list(map(_kind, relations))),
            **self.encoder.read_sentence(tree.words),
        )

    def _analyse(self, sentences: list[list[str]], *, cache: bool) -> list[Analysis]:
        for words in sentences:
            check_length(words)
        analyses = []
        read = (Data(num_nodes=len(s), **self.encoder.read_sentence(s)) for s in sentences)
        for batch in self._batches(self.encoder.precompute(read) if cache else read):
            with self.inference():
                outputs = self(batch)
            rows = torch.stack([outputs[key] for key in ("head", "tag", "relation")], dim=1).cpu()
            for of_sentence in rows.split(batch.ptr.diff().tolist()):
                heads, tags, relations = of_sentence.t().tolist()
                heads = [-1 if head == word else head for word, head in enumerate(heads)]
                names = zip(heads, map(self.relations.__getitem__, relations), strict=True)
                labels = [ROOT if head < 0 else name for head, name in names]
                analyses.append(Analysis(heads, [self.tags[tag] for tag in tags], labels))
        return analyses

    def _batches(self, encoded: Iterable[Data]) -> Iterator[Batch]:
        device = self.tagger.weight.device
        return (batch.to(device) for batch in TreeLoader(encoded, max_nodes=_AT_ONCE))


def _decoded(arcs: list[tuple[Tensor, Tensor]], owner: Tensor, sizes: list[int]) -> Tensor:
    """Find each sentence's best tree. A head counts within its sentence; a root heads itself."""
    head = torch.empty(len(owner), dtype=torch.long)
    for rows, scores in arcs:
        lengths = [sizes[sentence] for sentence in owner[rows].unique().tolist()]
        for words, square in zip(
            rows.cpu().split(lengths), scores.detach().cpu().split(lengths), strict=True
        ):
            heads = best_tree(square[:, : len(words)].numpy())
            head[words] = torch.tensor([w if h < 0 else h for w, h in enumerate(heads)])
    return head.to(owner.device)


def _kind(relation: str) -> int:
    """An id that is equal for two relations which differ only in their subtypes."""
    return crc32(universal(relation).encode())
