"""Attachment scores by the rules of the CoNLL 2018 shared task."""

from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from torch_geometric.data import Data

from gtree.graph.convention import heads_of
from gtree.io.text.offsets import count_letters
from gtree.tasks.depend.sentence import Sentence
from gtree.tasks.metrics import precision_recall_f1


class _Word(NamedTuple):
    start: int
    end: int
    """Where the word's token ends, counting only characters that are not white space."""
    in_range: bool
    form: str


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
    right, in_gold, in_parses = Counter[str](), 0, 0
    for number, (truth, parse) in enumerate(zip(gold, predicted, strict=True), 1):
        parsed_words, gold_words = _words(parse), _words(truth)
        if parsed_words[-1:] and parsed_words[-1].end != gold_words[-1].end:
            raise ValueError(f"Tree {number}: the parse has other characters than the gold tree.")
        same = dict(_aligned(parsed_words, gold_words))
        found_heads, true_heads = heads_of(parse), heads_of(truth)
        for word, match in same.items():
            head = found_heads[word]
            is_attached = (head if head < 0 else same.get(head)) == true_heads[match]
            relations = {universal(parse.relations[word]), universal(truth.relations[match])}
            right["words"] += 1
            right["upos"] += parse.tags[word] == truth.tags[match]
            right["uas"] += is_attached
            right["las"] += is_attached and len(relations) == 1
        in_gold, in_parses = in_gold + len(gold_words), in_parses + len(parsed_words)
    names = "words", "upos", "uas", "las"
    return {name: precision_recall_f1(right[name], in_gold, in_parses)["f1"] for name in names}


def _words(tree: Data) -> list[_Word]:
    parts = tree.get("conllu", "").split("\n\n")
    sentences = [Sentence.of_tree(tree)] if len(parts) == 1 else map(Sentence.of_conllu, parts)
    words, start = list[_Word](), 0
    for sentence in sentences:
        for token in sentence.tokens:
            end = start + count_letters(sentence.text[token.start : token.end])
            words += (_Word(start, end, len(token.words) > 1, w.lower()) for w in token.words)
            start = end
    return words


def _aligned(left: list[_Word], right: list[_Word]) -> Iterator[tuple[int, int]]:
    """Pair up words by their characters; or near a token of several words, by their forms."""
    cuts = {word.end for word in left} & {word.end for word in right}

    def stretches(words: list[_Word]) -> Iterator[list[int]]:
        """Runs of words between two places at which both sides end a token."""
        run: list[int] = []
        for end, members in groupby(range(len(words)), lambda word: words[word].end):
            run += members
            if end in cuts:
                yield run
                run = []

    for left_run, right_run in zip(stretches(left), stretches(right), strict=False):
        has_range = any(left[i].in_range for i in left_run) or any(
            right[i].in_range for i in right_run
        )
        ours, golds = [
            [words[i].form if has_range else words[i][:2] for i in run]
            for words, run in ((left, left_run), (right, right_run))
        ]
        for a, b, size in SequenceMatcher(None, ours, golds, autojunk=False).get_matching_blocks():
            yield from zip(left_run[a : a + size], right_run[b : b + size], strict=True)
