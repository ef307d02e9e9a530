"""A sentence as it is written: its text, its tokens, and the words of each token."""

import unicodedata
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

from torch_geometric.data import Data

from gtree.io.treebanks.conllu_columns import DEPREL, DEPS, FORM, HEAD, ID, LEMMA, MISC, UPOS, entry

Spans = list[tuple[int, int]]
"""Where each token of a text starts and ends."""


class Token(NamedTuple):
    """Characters of a text. Most tokens are one word; Spanish *del* is *de* and *el*."""

    start: int
    end: int
    words: tuple[str, ...]


@dataclass(frozen=True)
class Sentence:
    """The tokens of one sentence within a text.

    Attributes:
        text: The whole text, which may hold other sentences too.
        tokens: This sentence's tokens, with their offsets in ``text``.
        conllu: The sentence's lines, if it came from a CoNLL-U file.
        space_after: Whether a space follows the sentence, if those lines tell.
    """

    text: str
    tokens: list[Token]
    conllu: str = ""
    space_after: bool | None = None

    @classmethod
    def of_words(cls, words: list[str]) -> Self:
        return cls._joined([(word, (word,), None) for word in words])

    @classmethod
    def of_tree(cls, tree: Data) -> Self:
        """Take a graph's tokens from its CoNLL-U lines if they match, and else from its words."""
        if "conllu" in tree and "\n\n" not in tree.conllu:
            sentence = cls.of_conllu(tree.conllu)
            if sentence.words == tree.words:
                return sentence
        return cls.of_words(tree.words)

    @classmethod
    def all_of(cls, graph: Data) -> list[Self]:
        """As :meth:`of_tree`, but a graph of several CoNLL-U sentences gives each of them."""
        blocks = graph.get("conllu", "").split("\n\n")
        sentences = list(map(cls.of_conllu, blocks)) if blocks[1:] else []
        words = [word for sentence in sentences for word in sentence.words]
        return sentences if sentences and words == graph.words else [cls.of_tree(graph)]

    @classmethod
    def of_conllu(cls, lines: str) -> Self:
        rows = [line.split("\t") for line in lines.split("\n") if line[:1] != "#"]
        forms = [row[FORM] for row in rows if row[ID].isdigit()]
        has_spacing = "SpaceAfter=No" in lines or "# text =" in lines
        parts, done = [], 0
        for row in rows:
            first, _, last = row[ID].partition("-")
            if first == str(done + 1) and int(last or first) > done:
                words, done = tuple(forms[done : int(last or first)]), int(last or first)
                is_spaced = entry(row[MISC], "SpaceAfter") != "No" if has_spacing else None
                parts.append((row[FORM], words, is_spaced))
        return cls._joined(parts, lines)

    @classmethod
    def _joined(
        cls, parts: list[tuple[str, tuple[str, ...], bool | None]], conllu: str = ""
    ) -> Self:
        pieces, tokens, place = [], [], 0
        for (form, words, is_spaced), (following, _, _) in pairwise([*parts, ("", (), None)]):
            if is_spaced is None:
                is_spaced = is_space_between(form, following)
            tokens.append(Token(place, place + len(form), words))
            pieces.append(f"{form} " if is_spaced and following else form)
            place += len(pieces[-1])
        return cls("".join(pieces), tokens, conllu, parts[-1][2] if parts else None)

    @property
    def words(self) -> list[str]:
        return [word for token in self.tokens for word in token.words]

    @property
    def lemmas(self) -> list[str]:
        """Each word's lemma, or ``_`` where it is not known."""
        rows = (line.split("\t") for line in self.conllu.split("\n"))
        return [row[LEMMA] for row in rows if row[ID].isdigit()] or ["_"] * len(self.words)

    def offsets(self) -> list[tuple[int, int]]:
        """Return each word's offsets in ``text``; its token's, if it is not spelled there."""
        offsets = []
        for start, end, words in self.tokens:
            is_spelled = len(words) > 1 and "".join(words) == self.text[start:end]
            for word in words:
                if is_spelled:
                    offsets.append((start, start + len(word)))
                    start += len(word)
                else:
                    offsets.append((start, end))
        return offsets

    def as_conllu(self, heads: list[int], tags: list[str], relations: list[str]) -> list[str]:
        """Return the CoNLL-U lines with this parse, without an earlier parse's enhanced arcs."""
        rows = (
            [line.split("\t") for line in self.conllu.split("\n")] if self.conllu else self._rows()
        )
        rows = [row for row in rows if row[ID][:1] == "#" or "." not in row[ID]]
        words = (row for row in rows if row[ID].isdigit())
        for row, head, tag, relation in zip(words, heads, tags, relations, strict=True):
            row[UPOS], row[HEAD], row[DEPREL], row[DEPS] = tag or "_", str(head + 1), relation, "_"
        lines = ["\t".join(row) for row in rows]
        if not any(line.startswith("# text =") for line in lines):
            written = self.text[self.tokens[0].start : self.tokens[-1].end]
            comments = sum(line.startswith("#") for line in lines)
            lines.insert(comments, f"# text = {_on_one_line(written)}")
        return lines

    def _rows(self) -> list[list[str]]:
        rows, count = [], 0
        for start, end, words in self.tokens:
            is_glued = bool(self.text[end : end + 1].strip())
            misc = "SpaceAfter=No" if is_glued else "_"
            if len(words) > 1:
                form = _on_one_line(self.text[start:end])
                rows.append([f"{count + 1}-{count + len(words)}", form, *"_" * 7, misc])
            for word in words:
                count += 1
                rows.append([str(count), _on_one_line(word), *"_" * 7, "_" if words[1:] else misc])
        return rows


def is_space_between(left: str, right: str) -> bool:
    """Guess where a treebank does not tell: yes, except beside a character such as Chinese."""
    return not any(map(_is_wide, left[-1:] + right[:1]))


def _is_wide(letter: str) -> bool:
    """Hangul is wide too, but is written with spaces."""
    is_hangul = "\uac00" <= letter <= "\ud7a3"
    return unicodedata.east_asian_width(letter) in "WF" and not is_hangul


def _on_one_line(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split()) or "_"
