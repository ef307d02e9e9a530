"""Pretrained word vectors from a GloVe or word2vec text file, or from a spaCy pipeline."""

import os
import re
from array import array
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gtree.io.text.spacy import load_pipeline
from gtree.support.files import InputError, PathLike, read_lines

_HEADER = re.compile(r"([0-9]+)\s+([0-9]+)")


class WordVectors:
    """A table of pretrained vectors. Several words may share a row.

    Args:
        words: The words of the table.
        table: ``[rows, channels]``.
        rows: The row of each word; by default, its place in ``words``.
    """

    def __init__(self, words: Sequence[str], table: Tensor, rows: Tensor | None = None) -> None:
        self.words, self.table = list(words), table
        self.rows = torch.arange(len(words)) if rows is None else rows
        if table.dim() != 2 or len(self.rows) != len(words) or (self.rows >= len(table)).any():
            raise ValueError(
                f"Each of the {len(words)} words needs a row in the table of shape "
                f"{list(table.shape)}."
            )

    @cached_property
    def _row_of(self) -> dict[str, int]:
        # Reversed, so that the first of two entries for one word wins.
        return dict(zip(reversed(self.words), reversed(self.rows.tolist()), strict=True))

    def find(self, word: str) -> int | None:
        """Return a word's row or ``None``. Lower, title and upper case are tried too."""
        for form in (word, word.lower(), word.capitalize(), word.upper()):
            if form in self._row_of:
                return self._row_of[form]
        return None


def read_vectors(source: PathLike) -> WordVectors:
    """Read pretrained word vectors.

    Args:
        source: A text file with a word and its numbers on each line, as GloVe has; or the name or
            folder of a spaCy pipeline with vectors. The file may start with word2vec's
            ``count size`` line. A word may hold spaces, as some in GloVe 840B do.
    """
    path = Path(source)
    if path.is_dir() or (not path.exists() and os.fspath(source).isidentifier()):
        return _from_pipeline(os.fspath(source))
    return _from_file(source)


def _from_pipeline(name: str) -> WordVectors:
    vocab = load_pipeline(name).vocab
    key_to_row = getattr(vocab.vectors, "key2row", None)
    if not key_to_row:
        raise ValueError(
            f"The spaCy pipeline '{name}' has no table of word vectors. "
            "Use one that has, such as en_core_web_lg, or a GloVe file."
        )
    return WordVectors(
        [vocab.strings[key] for key in key_to_row],
        torch.from_numpy(np.asarray(vocab.vectors.data)),
        torch.tensor(list(key_to_row.values())),
    )


def _from_file(path: PathLike) -> WordVectors:
    words: list[str] = []
    values = array("f")
    count, size = None, 0
    for number, line in read_lines(path):
        pieces = [piece for piece in line.replace("\t", " ").split(" ") if piece]
        if not pieces:
            continue
        if not size and (header := _HEADER.fullmatch(line.strip())):
            count, size = int(header[1]), int(header[2])
            continue
        size = size or len(pieces) - 1
        word, numbers = pieces[:-size], pieces[-size:]
        if not size or not word or (len(word) > 1 and _floats(word[-1:]) is not None):
            expected = f"a word and {size} numbers" if size else "a word and its numbers"
            raise InputError(path, number, f"expected {expected}, found {len(pieces)} items.")
        vector = _floats(numbers)
        if vector is None:
            bad = next(piece for piece in numbers if _floats([piece]) is None)
            raise InputError(path, number, f"expected a finite number, found {bad[:40]!r}.")
        words.append(" ".join(word))
        values.frombytes(vector.tobytes())

    if not words:
        raise InputError(path, None, "holds no vectors.")
    if count not in (None, len(words)):
        raise InputError(path, 1, f"the header promises {count} vectors, but {len(words)} follow.")
    return WordVectors(words, torch.frombuffer(values, dtype=torch.float32).view(-1, size))


def _floats(pieces: list[str]) -> np.ndarray | None:
    try:
        with np.errstate(over="ignore"):
            vector = np.array(pieces, dtype=np.float32)
    except ValueError:
        return None
    return vector if np.isfinite(vector).all() else None
