"""Attachment scores by the rules of the CoNLL 2018 shared task."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sized
from itertools import product
from typing import NamedTuple

from torch_geometric.data import Data

from gtree.graph.convention import heads_of
from gtree.io.text.offsets import count_letters
from gtree.tasks.depend.sentence import Sentence, Spans
from gtree.tasks.metrics import precision_recall_f1

_OF_WORDS = "words", "upos", "uas", "las"


class _Word(NamedTuple):
    """``start`` and ``end`` are its token's, and count only characters that are not white space."""

    start: int
    end: int
    in_range: bool
    form: str
    tag: str
    head: int
    relation: str


def universal(relation: str) -> str:
    """Return a relation without its subtype: ``nsubj`` for ``nsubj:pass``."""
    return relation.partition(":")[0].lower()


def attachment_scores(gold: Iterable[Data], predicted: Iterable[Data]) -> dict[str, float]:
    """Score any parser's dependency trees, by the rules of CoNLL 2018.

    Punctuation counts, and a relation's subtype does not.

    Args:
        gold: The gold trees.
        predicted: A parse for each gold tree. It may split the sentence into other words, or into
            several trees, but must have the same characters.

    Returns:
        The F1 of ``words``; of their tags, ``upos``; of their heads, ``uas``; and of their heads
            with relations, ``las``.
    """
    gold, predicted = list(gold), list(predicted)
    if len(gold) != len(predicted) or not gold:
        raise ValueError(f"Each gold tree needs one parse, got {len(predicted)} for {len(gold)}.")
    words, parsed_words = list[_Word](), list[_Word]()
    for number, (truth, parse) in enumerate(zip(gold, predicted, strict=True), 1):
        _append(words, truth)
        _append(parsed_words, parse)
        if _length(parsed_words) != _length(words):
            raise ValueError(f"Tree {number}: the parse has other characters than the gold tree.")
    return _word_scores(words, parsed_words)


def document_scores(gold: Iterable[Data], predicted: Iterable[Data]) -> dict[str, float]:
    """Score any parser's trees of a running text, by the rules of CoNLL 2018.

    Args:
        gold: The gold trees, in the order of the text.
        predicted: The parses, in that order. They may have other sentences and other words, but
            must have the same characters.

    Returns:
        The F1 of ``tokens`` and of ``sentences``, and the scores of :func:`attachment_scores`.
    """
    words, parsed_words = list[_Word](), list[_Word]()
    sentences = {span for tree in gold for span in _append(words, tree)}
    parsed_sentences = {span for tree in predicted for span in _append(parsed_words, tree)}
    if _length(parsed_words) != _length(words) or not words:
        raise ValueError(
            f"The parses must have the characters of the gold trees, got {_length(parsed_words):,} "
            f"for {_length(words):,}."
        )
    tokens, parsed_tokens = ({(w.start, w.end) for w in side} for side in (words, parsed_words))
    return {
        "tokens": _f1(len(tokens & parsed_tokens), tokens, parsed_tokens),
        "sentences": _f1(len(sentences & parsed_sentences), sentences, parsed_sentences),
    } | _word_scores(words, parsed_words)


def _f1(right: int, gold: Sized, found: Sized) -> float:
    return precision_recall_f1(right, len(gold), len(found))["f1"]


def _length(words: list[_Word]) -> int:
    return words[-1].end if words else 0


def _append(words: list[_Word], graph: Data) -> Spans:
    """Add a graph's words to those of the text before it. Return the spans of its sentences."""
    if not graph.num_nodes:
        return []
    heads = [head if head < 0 else head + len(words) for head in heads_of(graph)]
    labels, spans = zip(graph.tags, heads, map(universal, graph.relations), strict=True), []
    for sentence in Sentence.all_of(graph):
        first = _length(words)
        for token in sentence.tokens:
            start, in_range = _length(words), len(token.words) > 1
            end = start + count_letters(sentence.text[token.start : token.end])
            words += [_Word(start, end, in_range, w.lower(), *next(labels)) for w in token.words]
        spans.append((first, _length(words)))
    return spans


def _word_scores(gold: list[_Word], found: list[_Word]) -> dict[str, float]:
    right, same = Counter[str](), dict(_aligned(found, gold))
    for word, match in ((found[ours], gold[theirs]) for ours, theirs in same.items()):
        is_attached = (word.head if word.head < 0 else same.get(word.head)) == match.head
        right["words"] += 1
        right["upos"] += word.tag == match.tag
        right["uas"] += is_attached
        right["las"] += is_attached and word.relation == match.relation
    return {name: _f1(right[name], gold, found) for name in _OF_WORDS}


def _aligned(left: list[_Word], right: list[_Word]) -> Iterator[tuple[int, int]]:
    """Pair up words by their characters; or within a token of several words, by their forms."""
    ranges: Spans = []  # Such tokens of either side, joined where they overlap.
    for start, end in sorted({(w.start, w.end) for w in (*left, *right) if w.in_range}):
        if ranges and start < ranges[-1][1]:
            start, end = ranges[-1][0], max(end, ranges.pop()[1])
        ranges.append((start, end))

    def by_span(words: list[_Word]) -> dict[tuple[int, int], list[int]]:
        """Group the words by the range that they lie in, or else by their own characters."""
        groups = defaultdict(list)
        for number, word in enumerate(words):
            place = bisect_right(ranges, word.start, key=lambda span: span[0]) - 1
            is_within = place >= 0 and word.end <= ranges[place][1]
            groups[ranges[place] if is_within else (word.start, word.end)].append(number)
        return groups

    in_right = by_span(right)
    for span, ours in by_span(left).items():
        theirs = in_right.get(span, [])
        if len(ours) == len(theirs) == 1:
            yield ours[0], theirs[0]
        else:
            forms = [left[word].form for word in ours], [right[word].form for word in theirs]
            yield from ((ours[a], theirs[b]) for a, b in _common_subsequence(*forms))


def _common_subsequence(left: list[str], right: list[str]) -> Iterator[tuple[int, int]]:
    """Yield the places in both lists of the items of a longest common subsequence."""
    longest = [[0] * (len(right) + 1) for _ in range(len(left) + 1)]
    for a, b in product(reversed(range(len(left))), reversed(range(len(right)))):
        with_both = longest[a + 1][b + 1] + (left[a] == right[b])
        longest[a][b] = max(with_both, longest[a + 1][b], longest[a][b + 1])
    a = b = 0
    while longest[a][b]:
        if left[a] == right[b]:
            yield a, b
            a, b = a + 1, b + 1
        elif longest[a][b + 1] == longest[a][b]:
            b += 1
        else:
            a += 1
