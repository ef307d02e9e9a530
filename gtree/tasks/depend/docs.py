"""The dependency parser's words and trees in a spaCy ``Doc``."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.parts_of_speech import IDS
from spacy.tokens import Doc
from spacy.util import DummyTokenizer, get_words_and_spaces

from gtree.graph import Schedule
from gtree.graph.convention import heads_of
from gtree.io.text.spacy import check_text
from gtree.tasks.depend.sentence import Sentence
from gtree.tasks.depend.splitting import Splitter
from gtree.tasks.depend.task import DependencyParser


class LearnedTokenizer(DummyTokenizer):
    """Splits as the parser's treebank does. White space stays as spaCy keeps it."""

    def __init__(self, nlp: Language, parser: DependencyParser) -> None:
        self.vocab, self.parser = nlp.vocab, parser

    def __call__(self, text: str) -> Doc:
        check_text(text)
        (spans,) = self.parser.token_spans([text])
        forms = [text[start:end] for start, end in spans]
        return Doc(self.vocab, *get_words_and_spaces(forms, text))


def fill(parser: DependencyParser, docs: list[Doc]) -> None:
    """Set each token's head, relation and tag."""
    split = [list(_sentences(doc, parser.splitter)) for doc in docs]
    for doc, sentences, tree in zip(docs, split, parser.parse_split(split), strict=True):
        places = {token.idx: token.i for token in doc}
        owner = [
            places[t.start] for sentence in sentences for t in sentence.tokens for _ in t.words
        ]
        heads, depths = (
            heads_of(tree),
            Schedule(tree.edge_index, tree.num_nodes).reverse.level,
        )
        # A space hangs from the token before it; and a token of several words is its highest one.
        first_word = owner[0] if owner else 0
        to_head = [-1 if token.i else first_word for token in doc]
        labels = [("dep", "SPACE")] * len(doc)
        for token, words in groupby(range(tree.num_nodes), owner.__getitem__):
            word = min(words, key=lambda word: int(depths[word]))
            to_head[token] = 0 if heads[word] < 0 else owner[heads[word]] - token
            labels[token] = "ROOT" if heads[word] < 0 else tree.relations[word], tree.tags[word]
        _annotate(doc, to_head, labels)


def _annotate(doc: Doc, offsets: list[int], labels: list[tuple[str, str]]) -> None:
    strings = doc.vocab.strings
    rows = [
        [offset % 2**64, strings.add(relation), strings.add(tag), IDS.get(tag, IDS["X"])]
        for offset, (relation, tag) in zip(offsets, labels, strict=True)
    ]
    if rows:
        table: Any = np.array(rows, dtype=np.uint64)
        doc.from_array(["HEAD", "DEP", "TAG", "POS"], table)


def _sentences(doc: Doc, splitter: Splitter) -> Iterator[Sentence]:
    """Split a Doc into sentences, keeping any boundaries that an earlier component has set."""
    text, has_sentences = doc.text, doc.has_annotation("SENT_START", require_complete=True)
    for part in doc.sents if has_sentences else [doc]:
        spans = [(token.idx, token.idx + len(token)) for token in part if not token.is_space]
        if spans and has_sentences:
            yield splitter.sentence(text, spans)
        elif spans:
            yield from splitter.sentences(text, spans)
