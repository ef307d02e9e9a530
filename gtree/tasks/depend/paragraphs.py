"""Puts a treebank's sentences back together as running text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from torch_geometric.data import Data

from gtree.support.limits import MAX_TEXT_CHARACTERS
from gtree.tasks.depend.sentence import Sentence, Spans, is_space_between

_OPENS_PARAGRAPH = re.compile(r"^#\s*new(?:par|doc)\b", re.MULTILINE | re.IGNORECASE)


@dataclass
class Paragraph:
    """Consecutive sentences of a treebank.

    Attributes:
        text: The sentences as one string.
        trees: Their graphs.
        spans: The offsets of their tokens in ``text``.
        starts: The offset at which each sentence starts.
    """

    text: str = ""
    trees: list[Data] = field(default_factory=list)
    spans: Spans = field(default_factory=list)
    starts: set[int] = field(default_factory=set)


def paragraphs(trees: Iterable[Data]) -> Iterator[Paragraph]:
    """Join the sentences between the comments ``newpar`` and ``newdoc``.

    A treebank without those comments is one paragraph, which is cut only where it would get longer
    than a text may be.
    """
    paragraph, space_after = Paragraph(), None
    for tree in trees:
        sentences = Sentence.all_of(tree)
        length = len(paragraph.text) + sum(1 + len(sentence.text) for sentence in sentences)
        is_new = length > MAX_TEXT_CHARACTERS or _OPENS_PARAGRAPH.search(tree.get("conllu", ""))
        if is_new and paragraph.trees:
            yield paragraph
            paragraph = Paragraph()
        paragraph.trees.append(tree)
        for sentence in sentences:
            if space_after is None:
                space_after = is_space_between(paragraph.text, sentence.text)
            if space_after and paragraph.text:
                paragraph.text += " "
            start, space_after = len(paragraph.text), sentence.space_after
            paragraph.text += sentence.text
            paragraph.starts.add(start)
            paragraph.spans += ((start + t.start, start + t.end) for t in sentence.tokens)
    if paragraph.trees:
        yield paragraph
