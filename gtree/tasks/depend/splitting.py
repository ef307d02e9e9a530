"""From a text's tokens to sentences of words, as a treebank would split them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from torch_geometric.data import Data

from gtree.support.progress import note
from gtree.tasks.depend import tokens
from gtree.tasks.depend.ends import learn_ends, sentence_starts
from gtree.tasks.depend.multiword import WordSplitter, find_contractions, learn_word_splitter
from gtree.tasks.depend.paragraphs import Paragraph, paragraphs
from gtree.tasks.depend.sentence import Sentence, Spans, Token
from gtree.tasks.depend.trees import checked_example

_ENOUGH_TOKENS = 250_000
"""The ends of sentences are learned from a sample of about this size, if a treebank is larger."""


class Splitter:
    """Groups tokens into sentences, and splits them into words.

    Args:
        head: The result of :func:`plan_splitting`.
    """

    def __init__(self, head: Mapping[str, Any]) -> None:
        self.words = WordSplitter(head["contractions"], head["word_splitter"])
        self.ends = head["sentence_ends"]

    def sentences(self, text: str, spans: Spans) -> Iterator[Sentence]:
        """Yield the sentences of a text, given the offsets of its tokens."""
        for first, last in pairwise([*sentence_starts(text, spans, self.ends), len(spans)]):
            yield self.sentence(text, spans[first:last])

    def sentence(self, text: str, spans: Spans) -> Sentence:
        """Take these tokens of a text as one sentence."""
        words = self.words(tokens.forms_at(text, spans))
        return Sentence(text, [Token(*span, w) for span, w in zip(spans, words, strict=True)])


def plan_splitting(
    splits: Sequence[Iterable[Data]], language: str | None, boundaries: str
) -> dict[str, Any]:
    """Learn all that splits raw text, except for word boundaries, which train with the parser.

    Args:
        splits: The training trees, and then the dev trees if there are any.
        language, boundaries: The task's settings.

    Returns:
        JSON values: ``language``, spaCy's code; ``learns_boundaries``, whether a learned model
            finds the tokens in place of spaCy; ``spaced_words``, whether a word may hold a space;
            ``contractions``, the words of each token that usually stands for several; and
            ``word_splitter`` and ``sentence_ends``, two learned models, or ``None`` for each that
            the treebank does not need.
    """
    trees = list(map(checked_example, splits[0]))
    sentences = list(map(Sentence.of_tree, trees))
    code, learns = language or tokens.language_of(splits[0]), boundaries == "learned"
    if boundaries == "auto":
        learns = not tokens.spacy_agrees(sentences, code)
    elif not learns:
        tokens.blank_pipeline(code)
    elif language:
        note("the setting 'language' has no effect, since the boundaries are learned.")
    spaced = sum(" " in word for sentence in sentences for word in sentence.words)
    # Held-out sentences must be consecutive, to be running text.
    cut = len(trees) if splits[1:] else len(trees) * 4 // 5
    dev = map(checked_example, splits[1]) if splits[1:] else trees[cut:]
    texts = (_running_text(part, None if learns else code) for part in (trees[:cut], dev))
    return {
        "language": code,
        "learns_boundaries": learns,
        "spaced_words": spaced > len(sentences) / 100,
        "contractions": find_contractions(sentences),
        "word_splitter": learn_word_splitter(sentences, [tree.tags for tree in trees]),
        "sentence_ends": learn_ends(*texts),
    }


def _running_text(trees: Iterable[Data], language: str | None) -> Iterator[Paragraph]:
    """Yield paragraphs with spaCy's tokens for the language; without one, with the treebank's."""
    found = list(paragraphs(trees))
    step = 1 + sum(len(paragraph.spans) for paragraph in found) // _ENOUGH_TOKENS
    for paragraph in found[::step]:
        spans = tokens.spacy_tokens(paragraph.text, language) if language else paragraph.spans
        yield replace(paragraph, spans=spans)
