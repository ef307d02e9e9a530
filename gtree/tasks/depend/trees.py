"""Checks the graphs that the parser is given, and builds those that it returns."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

import torch
from torch_geometric.data import Data

from gtree.graph import from_heads
from gtree.graph.plain import where
from gtree.support.chunks import chunks
from gtree.support.limits import MAX_DEPENDENCY_WORDS
from gtree.tasks.base import tokens
from gtree.tasks.depend.sentence import Sentence


class Analysis(NamedTuple):
    """The parse of one sentence. Heads count from 0, and the root's is -1."""

    heads: list[int]
    tags: list[str]
    relations: list[str]


def fingerprint(words: Sequence[str]) -> int:
    """Hash a sentence, so that a parser can tell whether it was trained on it."""
    return crc32(" ".join(words).encode())


def check_length(words: Sequence[str], place: str = "") -> None:
    """Refuse a sentence that is too long to parse. The message begins with ``place``."""
    if len(words) > MAX_DEPENDENCY_WORDS:
        raise ValueError(
            f"{place}a sentence may have {MAX_DEPENDENCY_WORDS:,} words, and this one has "
            f"{len(words):,}: {' '.join(words[:8])[:60]}... Split it at full stops or blank lines."
        )


def within_limit(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """Cut each sentence that is too long to parse into parts, as scoring a document needs."""
    for sentence in sentences:
        most = MAX_DEPENDENCY_WORDS // max(len(token.words) for token in sentence.tokens)
        if len(sentence.words) <= MAX_DEPENDENCY_WORDS:
            yield sentence
        else:
            yield from (Sentence(sentence.text, part) for part in chunks(sentence.tokens, most))


def checked_example(tree: Data) -> Data:
    """Return the graph if it is a labelled dependency tree or forest, and else raise."""
    is_tree = len(tree.edge_index[0].unique()) == tree.num_edges
    if "wordless" in tree or not tree.num_nodes or not all(tree.words) or not is_tree:
        raise ValueError(
            f"{where(tree)}depend needs a dependency tree: each node a word, with one head at most."
        )
    if not all(tree.relations[node] for node in tree.edge_index[0].tolist()):
        raise ValueError(f"{where(tree)}a word has a head but no relation (DEPREL).")
    check_length(tree.words, where(tree))
    return tree


def as_sentence(given: Sequence[str] | Data) -> Sentence:
    """Take a list of words, or the words of a graph, as one sentence."""
    if isinstance(given, Data) and "words" in given and all(given.words):
        return Sentence.of_tree(given)
    return Sentence.of_words(tokens(given) if isinstance(given, Data) else list(given))


def as_forest(parsed: Iterable[tuple[Sentence, Analysis]]) -> Data:
    """Join the parsed sentences of one text into a graph, with ``offsets`` and ``conllu``."""
    words, heads, tags, relations, offsets, blocks = list[str](), list[int](), [], [], [], []
    for sentence, analysis in parsed:
        blocks.append("\n".join(sentence.as_conllu(*analysis)))
        heads += (head if head < 0 else head + len(words) for head in analysis.heads)
        words += sentence.words
        tags += analysis.tags
        relations += analysis.relations
        offsets += sentence.offsets()
    forest = from_heads(heads, words, tags, relations)
    forest.offsets = torch.tensor(offsets, dtype=torch.long).view(-1, 2)
    if blocks:
        forest.conllu = "\n\n".join(blocks)
    return forest


def numbered_conllu(forest: Data, number: int) -> str:
    """Return a parse's CoNLL-U. A sentence without a ``sent_id`` gets one such as 7, or 7-2."""
    blocks = forest.conllu.split("\n\n") if "conllu" in forest else []
    names = (f"{number}-{place}" if blocks[1:] else number for place in range(1, len(blocks) + 1))
    return "".join(
        ("" if "# sent_id" in block else f"# sent_id = {name}\n") + f"{block}\n\n"
        for name, block in zip(names, blocks, strict=True)
    )
