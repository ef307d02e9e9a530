"""The words that only one training text has. They may be private, so an export leaves them out."""

import base64
import hashlib
from collections.abc import Callable, Iterable
from typing import Any

from torch_geometric.data import Data

KEY = "rare_words"
"""The entry of a model's record that holds the result of :func:`rare_words`."""

_HASH_BYTES = 8


def rare_words(graphs: Iterable[Data]) -> str:
    """Return hashes of the words, and other strings of nodes, that only one of these texts has.

    Letter case does not count, and a text that is repeated counts once.
    """
    only_in: dict[str, int | None] = {}
    for data in graphs:
        strings = _strings(data)
        text = hash(tuple(data.get("words", ())) if any(data.get("words", ())) else strings)
        for string in strings:
            if only_in.setdefault(string, text) != text:
                only_in[string] = None
    hashes = sorted(_hash(string) for string, text in only_in.items() if text is not None)
    return base64.b64encode(b"".join(hashes)).decode()


def is_among(hashes: str) -> Callable[[str], bool]:
    """Return a function that tells whether a word is in the result of :func:`rare_words`."""
    joined = base64.b64decode(hashes)
    known = {joined[start : start + _HASH_BYTES] for start in range(0, len(joined), _HASH_BYTES)}
    return lambda word: _hash(word.lower()) in known


def _strings(data: Data) -> frozenset[str]:
    strings: list[Any] = data.get("conllu", "").replace("\n", "\t").split("\t")
    for value in data.to_dict().values():
        if isinstance(value, list):
            strings += value
    return frozenset(string.lower() for string in strings if string and isinstance(string, str))


def _hash(word: str) -> bytes:
    return hashlib.blake2b(word.encode(errors="replace"), digest_size=_HASH_BYTES).digest()
