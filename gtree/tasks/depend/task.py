"""The dependency parser as a task: its examples, loss, metrics and answers."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from typing import Any
from zlib import crc32

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch_geometric.data import Batch, Data

from gtree.graph import NO_LABEL, TreeLoader, from_heads
from gtree.graph.convention import heads_of
from gtree.graph.limits import MAX_DEPENDENCY_WORDS
from gtree.io.conllu import read_conllu
from gtree.io.examples import TEXT, treebank
from gtree.io.formats import file_format
from gtree.io.shards import holds_shards
from gtree.io.spacy import check_text
from gtree.io.text import PathLike
from gtree.options import Options, one_of, option
from gtree.tasks.base import Outputs, Task, as_text, share, tokens, where
from gtree.tasks.clauses import clauses_by_rule
from gtree.tasks.depend import splitting
from gtree.tasks.depend.biaffine import Biaffine
from gtree.tasks.depend.boundaries import Boundaries, SplittingEncoder, as_spans, token_starts
from gtree.tasks.depend.decoding import best_tree
from gtree.tasks.depend.scoring import attachment_scores, universal
from gtree.tasks.depend.sentence import Sentence
from gtree.tasks.explanation import Explanation

ROOT = "root"

_AT_ONCE = 4000
"""Words or characters of one batch in prediction."""

_DEFAULTS: dict[str, Any] = {"bilstm": 200, "hidden": 200, "optimizer": "adam", "lr": 0.003}
_DEFAULTS |= {"batch_size": 32, "epochs": 20, "average": 0.99, "clip": 5.0, "weight_decay": 0.0}
_DEFAULTS |= {"input_dropout": 0.25, "dropout": 0.25, "word_dropout": 0.2, "word_lr": 0.1}


class DependOptions(Options):
    language: str | None = option(
        None,
        "spaCy's code for the language, such as de. By default, how the treebank's file name "
        "begins.",
    )
    boundaries: str = option(
        "auto",
        "Who splits raw text into words: spacy, or a model that is learned from the treebank. auto "
        "takes spacy if it finds the treebank's words.",
        one_of(("auto", "spacy", "learned")),
    )


def fingerprint(words: Sequence[str]) -> int:
    """Of a sentence, to tell whether a parser was trained on it."""
    return crc32(" ".join(words).encode())


class DependencyParser(Task):
    """A biaffine parser with tags. It gives each sentence one tree, which may be non-projective.

    Args:
        encoder: Gives each word's state.
        tags, relations: Those of the training trees.
        language: spaCy's code for it.
        boundaries: As the setting. ``learns_boundaries`` is what came of it.
        spaced_words: Whether a word may hold a space.
        contractions: The words of each token that has several.
        seen: The :func:`fingerprint` of each training sentence.
    """

    name = "depend"
    selection = "las"
    inputs = TEXT
    options = DependOptions
    defaults = _DEFAULTS
    recipes = "gtree.tasks.depend.recipes:RECIPES"
    apart = "contractions", "seen"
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
    def stream(cls, path: PathLike, pipeline: str, processes: int = 1) -> Iterator[Data]:
        return treebank(path)

    @classmethod
    def plan_head(cls, splits: Sequence[Iterable[Data]], **settings: Any) -> dict[str, Any]:
        sentences = [Sentence.of_tree(_checked(tree)) for tree in splits[0]]
        language = settings.get("language") or splitting.language_of(splits[0])
        learns = settings["boundaries"] == "learned"
        if settings["boundaries"] == "auto":
            learns = not splitting.spacy_agrees(sentences, language)
        elif not learns:
            splitting.blank_pipeline(language)
        spaced = sum(" " in word for sentence in sentences for word in sentence.words)
        return {
            "language": language,
            "learns_boundaries": learns,
            "spaced_words": spaced > len(sentences) / 100,
            "contractions": splitting.find_contractions(sentences),
        }

    @classmethod
    def estimate(cls, training: Iterable[Data]) -> dict[str, Any]:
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
        trees, again = tee(map(_checked, prepared))
        encoded = self.encoder.precompute(map(self._with_targets, trees))
        if self.encoder.boundaries is None:
            return encoded
        sentences, texts = tee(map(Sentence.of_tree, again))
        letters = Boundaries.read(self.encoder, (own.text for own in texts), cache=True)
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
            loss = sum(cross_entropy(own, batch.head[rows], reduction="sum") for rows, own in arcs)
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

    def loss(self, outputs: Outputs) -> Tensor:
        return outputs["loss"].mean()

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        names = {"las": "arc", "uas": "head", "upos": "tag", "boundary_accuracy": "boundary"}
        found = {name: outputs.get(f"right_{what}") for name, what in names.items()}
        return {name: share(right) for name, right in found.items() if right is not None}

    def evaluate(self, examples: Iterable[Data]) -> dict[str, float]:
        """Scores from the treebank's words; and, beginning with ``raw``, from each one's text."""
        trees = list(examples)
        scores = super().evaluate(trees)
        parses = self.parse([Sentence.of_tree(tree).text for tree in trees])
        return scores | {f"raw.{k}": value for k, value in attachment_scores(trees, parses).items()}

    def split(self, texts: Sequence[Any]) -> list[list[Sentence]]:
        """The sentences of each text. A list of words, or a graph's words, are one sentence."""
        for text in texts:
            if not isinstance(text, Data):
                check_text(text)
        spans = iter(self._token_spans([text for text in texts if isinstance(text, str)]))
        return [
            list(splitting.into_sentences(text, next(spans), self.head["contractions"]))
            if isinstance(text, str)
            else [sentence for sentence in [_as_sentence(text)] if sentence.tokens]
            for text in texts
        ]

    def parse(self, texts: Sequence[Any]) -> list[Data]:
        """A graph for each text, list of words or graph, with a tree for each sentence.

        It also has its lines in ``conllu``, and each word's characters in ``offsets [words, 2]``.
        """
        return self.parse_split(self.split([texts] if isinstance(texts, str | Data) else texts))

    def parse_split(self, texts: Sequence[Sequence[Sentence]]) -> list[Data]:
        """As :meth:`parse`, for texts that have been through :meth:`split`."""
        found, graphs = iter(self._analyse([own.words for text in texts for own in text])), []
        for sentences in texts:
            words, heads, tags, relations, blocks = list[str](), list[int](), [], [], []
            for sentence in sentences:
                own = next(found)
                blocks.append("\n".join(sentence.as_conllu(*own)))
                heads += (head if head < 0 else head + len(words) for head in own[0])
                words += sentence.words
                tags += own[1]
                relations += own[2]
            places = [place for sentence in sentences for place in sentence.offsets()]
            data = from_heads(heads, words, tags, relations)
            data.offsets = torch.tensor(places, dtype=torch.long).view(-1, 2)
            graphs.append(data.update({"conllu": "\n\n".join(blocks)} if blocks else {}))
        return graphs

    def predict(self, inputs: Any, *, first: int = 1) -> list[dict[str, Any]]:
        """Parse texts, lists of words, or the words of graphs.

        Each answer has ``text``; ``words``, ``tags``, ``relations`` and ``heads``, which count from
        0 with -1 for a root; and ``conllu``. There the inputs are numbered from ``first``, unless
        they came with a ``sent_id``.
        """
        inputs = [inputs] if isinstance(inputs, str | Data) else list(inputs)
        return [
            {"text": as_text(text), "words": tree.words, "tags": tree.tags}
            | {"relations": tree.relations, "heads": heads_of(tree), "conllu": _named(tree, number)}
            for number, (text, tree) in enumerate(
                zip(inputs, self.parse(inputs), strict=True), first
            )
        ]

    def clauses(self, texts: Any) -> list[dict[str, Any]]:
        """Each text's clauses, by rule from its parse. See :meth:`gtree.tasks.Slots.clauses`."""
        texts = [texts] if isinstance(texts, str | Data) else list(texts)
        return list(map(clauses_by_rule, texts, self.parse(texts)))

    def read_inputs(self, path: PathLike, *, table: bool = False) -> Iterator[Any]:
        if not holds_shards(path) and file_format(path, "lines") == "conllu":
            return read_conllu(path, headless=True)  # With its comments and other columns.
        return super().read_inputs(path, table=table)

    def describe(self, answer: dict[str, Any]) -> list[str]:
        return [answer["conllu"]]

    def explain(self, given: Any) -> Explanation:
        return Explanation(self.parse([given])[0], style="arcs")

    def _with_targets(self, tree: Data) -> Data:
        heads = heads_of(tree)
        relations = [
            "" if head < 0 else own for head, own in zip(heads, tree.relations, strict=True)
        ]
        return Data(
            num_nodes=tree.num_nodes,
            head=torch.tensor([word if head < 0 else head for word, head in enumerate(heads)]),
            tag_id=torch.tensor([self._tag_ids.get(tag, NO_LABEL) for tag in tree.tags]),
            relation_id=torch.tensor([self._relation_ids.get(own, NO_LABEL) for own in relations]),
            kind=torch.tensor(list(map(_kind, relations))),
            **self.encoder.read_sentence(tree.words),
        )

    def _token_spans(self, texts: list[str]) -> Iterator[splitting.Spans]:
        if self.encoder.boundaries is None:
            yield from (splitting.spacy_tokens(text, self.head["language"]) for text in texts)
            return
        begins: list[Tensor] = []
        worded = [text for text in texts if text.strip()]
        read = Boundaries.read(self.encoder, worded, cache=False)
        for batch in self._batches(d.update({"num_nodes": len(d.letter_id)}) for d in read):
            with self.inference():
                logits = self.encoder.boundaries(self.encoder, batch)
            begins += (logits > 0).cpu().split(batch.letter_total.tolist())
        found, spaced = iter(begins), self.head["spaced_words"]
        for text in texts:
            yield as_spans(text, next(found).tolist(), spaced_words=spaced) if text.strip() else []

    def _analyse(self, sentences: list[list[str]]) -> list[tuple[list[int], list[str], list[str]]]:
        """Each sentence's heads, tags and relations."""
        for words in sentences:
            _check_length(words)
        found = []
        read = (Data(num_nodes=len(s), **self.encoder.read_sentence(s)) for s in sentences)
        for batch in self._batches(read):
            with self.inference():
                outputs = self(batch)
            rows = torch.stack([outputs[key] for key in ("head", "tag", "relation")], dim=1).cpu()
            for own in rows.split(batch.ptr.diff().tolist()):
                heads, tags, relations = own.t().tolist()
                heads = [-1 if head == word else head for word, head in enumerate(heads)]
                names = zip(heads, map(self.relations.__getitem__, relations), strict=True)
                labels = [ROOT if head < 0 else name for head, name in names]
                found.append((heads, [self.tags[tag] for tag in tags], labels))
        return found

    def _batches(self, encoded: Iterable[Data]) -> Iterator[Batch]:
        device = self.tagger.weight.device
        return (batch.to(device) for batch in TreeLoader(encoded, max_nodes=_AT_ONCE))


def _decoded(arcs: list[tuple[Tensor, Tensor]], owner: Tensor, sizes: list[int]) -> Tensor:
    """Each word's head within its sentence. A root is its own."""
    head = torch.empty(len(owner), dtype=torch.long)
    for rows, scores in arcs:
        own = [sizes[sentence] for sentence in owner[rows].unique().tolist()]
        for words, square in zip(
            rows.cpu().split(own), scores.detach().cpu().split(own), strict=True
        ):
            found = best_tree(square[:, : len(words)].numpy())
            head[words] = torch.tensor([w if h < 0 else h for w, h in enumerate(found)])
    return head.to(owner.device)


def _kind(relation: str) -> int:
    """Equal for two relations that differ only in their subtypes."""
    return crc32(universal(relation).encode())


def _as_sentence(given: Sequence[str] | Data) -> Sentence:
    if isinstance(given, Data) and "words" in given and all(given.words):
        return Sentence.of_tree(given)
    return Sentence.of_words(tokens(given) if isinstance(given, Data) else list(given))


def _named(tree: Data, number: int) -> str:
    blocks = tree.conllu.split("\n\n") if "conllu" in tree else []
    names = (f"{number}-{place}" if blocks[1:] else number for place in range(1, len(blocks) + 1))
    return "".join(
        ("" if "# sent_id" in block else f"# sent_id = {name}\n") + f"{block}\n\n"
        for name, block in zip(names, blocks, strict=True)
    )


def _check_length(words: Sequence[str], place: str = "") -> None:
    if len(words) > MAX_DEPENDENCY_WORDS:
        raise ValueError(
            f"{place}a sentence may have {MAX_DEPENDENCY_WORDS:,} words, and this one has "
            f"{len(words):,}: {' '.join(words[:8])[:60]}... Split it at full stops or blank lines."
        )


def _checked(tree: Data) -> Data:
    is_tree = len(tree.edge_index[0].unique()) == tree.num_edges
    if "wordless" in tree or not tree.num_nodes or not all(tree.words) or not is_tree:
        raise ValueError(
            f"{where(tree)}depend needs a dependency tree: each node a word, with one head at most."
        )
    if not all(tree.relations[node] for node in tree.edge_index[0].tolist()):
        raise ValueError(f"{where(tree)}a word has a head but no relation (DEPREL).")
    _check_length(tree.words, where(tree))
    return tree
