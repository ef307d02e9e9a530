"""The user's cache folder, and the parses that are kept in it."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from gtree.io.progress import say

T = TypeVar("T")

PARSES = "parses-1.sqlite"
"""The number is the format's version."""

_AT_ONCE = 1000


def cache_folder() -> Path:
    """``GTREE_CACHE``, or else gtree's place in the user's cache folder."""
    if named := os.environ.get("GTREE_CACHE"):
        return Path(named).expanduser()
    import pooch

    return Path(pooch.os_cache("gtree"))


def cached_parses(
    texts: Sequence[T], parser: str, parse: Callable[[list[T]], Iterator[Any]]
) -> list[Any]:
    """A JSON value for each text. ``parse`` gets only those that this parser has not yet seen.

    Parses are stored as they come, so an interrupted call loses few.
    """
    keys = [hashlib.sha256(json.dumps([parser, text]).encode()).digest() for text in texts]
    store, found = _Store(cache_folder() / PARSES), dict[bytes, str]()
    for first in range(0, len(keys), _AT_ONCE // 2):
        some = keys[first : first + _AT_ONCE // 2]
        marks = ",".join("?" * len(some))
        found.update(store.run(f"SELECT key, parse FROM parses WHERE key IN ({marks})", [some]))

    missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
    fresh = []
    for key, value in zip(missing, parse(list(missing.values())), strict=True):
        found[key] = json.dumps(value, separators=(",", ":"))
        fresh.append((key, found[key]))
        if len(fresh) == _AT_ONCE or key == next(reversed(missing)):
            store.run("INSERT OR REPLACE INTO parses VALUES (?, ?)", fresh)
            fresh = []
    return [json.loads(found[key]) for key in keys]


class _Store:
    """Connects for each transaction, since a connection must not cross a fork."""

    def __init__(self, path: Path) -> None:
        self.path, self.usable = path, True

    def run(self, statement: str, arguments: Sequence[Sequence[Any]]) -> list[Any]:
        if self.usable:
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with closing(sqlite3.connect(self.path, timeout=60)) as db, db:
                    db.execute(
                        "CREATE TABLE IF NOT EXISTS parses (key BLOB PRIMARY KEY, parse TEXT)"
                    )
                    return [row for values in arguments for row in db.execute(statement, values)]
            except (OSError, sqlite3.Error) as error:
                self.usable = False
                say(f"Note: parses are not cached, as {self.path} cannot be used: {error}")
        return []
