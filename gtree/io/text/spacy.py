"""Parses texts with spaCy, and turns the parses into graphs."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_geometric.data import Data

from gtree.graph import from_heads
from gtree.graph.convention import heads_of
from gtree.io.code.notations import NOTATIONS
from gtree.io.text.parsers import describe_parser, is_model_folder, load_parser
from gtree.io.text.tokens import TOKENS, split_tokens
from gtree.support.cache import cached_parses
from gtree.support.chunks import chunks
from gtree.support.limits import MAX_PUNCTUATION, MAX_TEXT_CHARACTERS
from gtree.support.progress import track

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc, Span

DEFAULT_PIPELINE = "en_core_web_sm"

_SURROGATE = re.compile("[\ud800-\udfff]")
_MARK = re.compile(r"['\u2019][sS]|[A-Z]{1,2}\$|\.++|-++|[^\w\s]|_")
"""What the tokenizer takes off a word in one step."""
_MARKS = re.compile(f"(?:{_MARK.pattern})++")

_BATCH_CHARACTERS = 50_000
"""The most characters in a batch, apart from its longest text. Parsing takes 3 KB a character."""

_Parse = tuple[list[int], list[str], list[str], list[str]]
"""Heads, words, tags and relations."""


class MissingPipelineError(ValueError):
    """The spaCy pipeline is not installed."""


@lru_cache(maxsize=4)
def load_pipeline(name: str) -> Language:
    """Load a spaCy pipeline by package name or folder, without the parts that gtree never uses."""
    import spacy

    try:
        return spacy.load(name, exclude=["ner", "lemmatizer"])
    except OSError as error:
        if "[E050]" not in str(error) and "[E941]" not in str(error):
            raise ValueError(f"'{name}' is not a usable spaCy pipeline: {error}") from None
        raise MissingPipelineError(
            f"The spaCy pipeline '{name}' is not installed. "
            f"Get it with: python -m spacy download {name}"
        ) from None


def describe_pipeline(name: str) -> str:
    """A string that changes when the pipeline is upgraded or retrained, for naming caches."""
    if name == TOKENS:
        return name
    if is_model_folder(name):
        return describe_parser(name)
    meta = load_pipeline(name).meta
    files = sorted(Path(name).rglob("*")) if Path(name).is_dir() else []
    changed = "".join(f" {file.stat().st_mtime_ns}" for file in files)
    return f"{name} {meta['version']} {meta.get('performance')}{changed}"


def from_text(
    texts: str | Iterable[str | Sequence[str]],
    pipeline: str | os.PathLike[str] | Language = DEFAULT_PIPELINE,
    *,
    batch_size: int = 256,
    progress: bool = True,
    processes: int = 1,
    cache: bool = False,
) -> list[Data]:
    """Parse texts into dependency trees, with one graph for each text.

    Each word is a node, with an edge to its head. A text of several sentences gives a forest.

    Args:
        texts: One string, or a list of texts. A text is a string, or a list of the words of one
            sentence, which are kept as they are and form one tree. In a string, a run of white
            space counts as one space, and accents are composed (NFC).
        pipeline: The parser. It may be a spaCy pipeline (its name, its folder, or the loaded
            object), or the folder of a parser that gtree trained, such as a ``depend`` model. For
            formulas and code, give ``"brackets"``, ``"s-expression"`` or ``"python"``, which need
            no spaCy.
        batch_size: The most texts that are parsed at once. Batches of long texts are smaller.
        progress: Show a progress bar if there is more than one batch.
        processes: How many processes parse. No more are started than there are batches.
        cache: Keep each parse in gtree's cache folder, and reuse it for the same text and pipeline.

    Example::

        (tree,) = gtree.from_text("She reads books")
        print(tree.words, tree.relations)  # ['She', 'reads', 'books'] ['nsubj', 'ROOT', 'dobj']
        (formula,) = gtree.from_text("(+ 1 2)", pipeline="s-expression")
    """
    pipeline = os.fspath(pipeline) if isinstance(pipeline, os.PathLike) else pipeline
    if processes < 1:
        raise ValueError(f"processes must be at least 1, got {processes}.")
    if batch_size < 1:
        raise ValueError(f"batch_size must be at least 1, got {batch_size}.")
    if isinstance(pipeline, str) and pipeline in NOTATIONS:
        return _from_notation([texts] if isinstance(texts, str) else texts, pipeline)
    if cache and not isinstance(pipeline, str):
        raise ValueError("The cache needs a pipeline's name or folder, as a loaded one may change.")
    items = [texts] if isinstance(texts, str) else list(texts)
    for number, item in enumerate(items, 1):
        try:
            check_text(item)
        except ValueError as error:
            raise ValueError(f"Text {number}: {error}") from None
    if pipeline == TOKENS:
        split = (split_tokens(item) if isinstance(item, str) else item for item in items)
        return [from_heads([*range(1, len(words)), -1][: len(words)], words) for words in split]
    if not items:
        return []

    def parse(todo: Sequence[str | Sequence[str]]) -> Iterator[_Parse]:
        if is_model_folder(pipeline):
            parsed = _by_model(todo, load_parser(str(pipeline)), batch_size)
            yield from track(parsed, "Parsing", len(todo), show=progress and len(todo) > batch_size)
            return
        nlp = load_pipeline(pipeline) if isinstance(pipeline, str) else pipeline
        size = _fitting_batch(todo, batch_size)
        workers = max(1, min(processes, -(-len(todo) // size)))
        unparsed = (_unparsed(item, nlp) for item in todo)
        docs = nlp.pipe(unparsed, batch_size=size, n_process=workers)
        shown = track(docs, "Parsing", len(todo), show=progress and len(todo) > size)
        for item, doc in zip(todo, shown, strict=True):
            heads, words, tags, relations = _parse(doc, one_tree=not isinstance(item, str))
            yield heads, words if isinstance(item, str) else list(item), tags, relations

    parses = (
        cached_parses(items, describe_pipeline(str(pipeline)), parse) if cache else parse(items)
    )
    return [from_heads(*columns) for columns in parses]


def _by_model(texts: Sequence[Any], parser: Any, size: int) -> Iterator[_Parse]:
    for some in chunks(texts, size):
        for tree in parser.parse(some):
            yield heads_of(tree), tree.words, tree.tags, tree.relations


def _from_notation(texts: Iterable[str | Sequence[str]], notation: str) -> list[Data]:
    graphs = []
    for number, text in enumerate(texts, 1):
        try:
            graphs.append(NOTATIONS[notation](text if isinstance(text, str) else " ".join(text)))
        except (ValueError, TypeError) as error:
            raise ValueError(f"Text {number}: {error}") from None
    return graphs


def from_spacy(doc: Doc | Span) -> Data:
    """Turn a text that spaCy has already parsed into a graph.

    White-space tokens are left out, and their children are attached to the nearest word above.

    Args:
        doc: A parsed ``Doc`` or ``Span``. In a span, a word whose head lies outside becomes a root.
    """
    if not hasattr(doc, "doc"):
        raise ValueError(
            f"from_spacy takes a Doc or Span, got {type(doc).__name__}. For strings use from_text."
        )
    return from_heads(*_parse(doc, one_tree=False))


def check_text(text: object) -> None:
    """Raise ``ValueError`` unless this is a string or list of words short enough to parse."""
    if not isinstance(text, str | list | tuple):
        raise ValueError(f"expected a string or a list of words, got {type(text).__name__}.")
    if not isinstance(text, str) and not all(isinstance(w, str) and w for w in text):
        raise ValueError("each word of a list must be a string that is not empty.")
    joined = text if isinstance(text, str) else " ".join(text)
    if broken := _SURROGATE.search(joined):
        raise ValueError(f"the text holds {broken[0]!a}, which is only part of a character.")
    if (length := len(joined)) > MAX_TEXT_CHARACTERS:
        raise ValueError(
            f"a text may have {MAX_TEXT_CHARACTERS:,} characters, and this has {length:,}. "
            "Split it into shorter texts."
        )
    if isinstance(text, str) and length > MAX_PUNCTUATION:
        for word in text.split():
            if len(word) > MAX_PUNCTUATION:
                _check_punctuation(word)


def _check_punctuation(word: str) -> None:
    """Refuse a long run of punctuation at a word's end, on which spaCy takes quadratic time."""
    ends = (run[0] for run in _MARKS.finditer(word) if run.start() == 0 or run.end() == len(word))
    marks = max((len(_MARK.findall(run)) for run in ends), default=0)
    limit = min(MAX_PUNCTUATION, 5 * MAX_PUNCTUATION**2 // len(word))
    if marks > limit:
        raise ValueError(
            f"a run of punctuation may have {limit:,} marks, and {word[:20]!r}... has {marks:,}. "
            "Shorten it, or put spaces into it."
        )


def _fitting_batch(texts: Sequence[str | Sequence[str]], size: int) -> int:
    """Halve ``size`` until each batch keeps to the budget of characters."""
    lengths = [len(text if isinstance(text, str) else " ".join(text)) for text in texts]
    while any(sum(batch) - max(batch) > _BATCH_CHARACTERS for batch in chunks(lengths, size)):
        size //= 2
    return size


def _unparsed(text: str | Sequence[str], nlp: Language) -> Doc:
    from spacy.tokens import Doc

    if isinstance(text, str):
        return nlp.make_doc(" ".join(unicodedata.normalize("NFC", text).split()))
    words = [word if word.strip() else "_" for word in text]  # spaCy takes a blank for no word.
    return Doc(nlp.vocab, words=words, sent_starts=[i == 0 for i in range(len(text))])


def _parse(doc: Doc | Span, *, one_tree: bool) -> _Parse:
    tokens = [token for token in doc if not token.is_space]
    if tokens and not doc.doc.has_annotation("DEP"):
        raise ValueError(
            "The text has no dependency parse: its spaCy pipeline has no parser, or the parser "
            f"is disabled. Use a pipeline with one, such as {DEFAULT_PIPELINE}."
        )
    node_of = {token.i: node for node, token in enumerate(tokens)}
    stand_in: dict[int, int] = {}  # For a white-space root: the first word below it.
    heads, relations = [], []
    for node, token in enumerate(tokens):
        head = token.head
        for _ in range(len(doc.doc)):
            if not head.is_space or head.head.i == head.i:
                break
            head = head.head
        parent = stand_in.setdefault(head.i, node) if head.is_space else node_of.get(head.i, -1)
        heads.append(-1 if parent == node else parent)
        relations.append("ROOT" if parent == node else token.dep_)

    if one_tree:
        roots = [node for node, parent in enumerate(heads) if parent < 0]
        for node in roots[1:]:
            heads[node], relations[node] = roots[0], "dep"
    words, tags = [t.text for t in tokens], [t.pos_ or t.tag_ for t in tokens]
    return heads, words, tags, relations
