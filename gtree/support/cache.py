"""The user's cache folder, and the parses and features that are kept in it."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from gtree.support.progress import note

T = TypeVar("T")

VERSION = 1
PARSES = f"parses-{VERSION}.sqlite"

_AT_ONCE = 1000


def cache_folder() -> Path:
    """Return the folder in ``GTREE_CACHE``, or else gtree's folder in the user's cache."""
    if named := os.environ.get("GTREE_CACHE"):
        return Path(named).expanduser()
    import pooch

    return Path(pooch.os_cache("gtree"))


def private_folder(name: str = "") -> Path:
    """Make the cache folder, or the folder of this name in it, for files that hold users' text.

    Only its owner may enter it. The exception is an existing ``GTREE_CACHE``, which is the user's.
    """
    cache = cache_folder()
    cache.mkdir(0o700, parents=True, exist_ok=True)
    if name or not os.environ.get("GTREE_CACHE"):
        (cache / name).mkdir(0o700, exist_ok=True)
        (cache / name).chmod(0o700)
    return cache / name


def cached_parses(
    texts: Sequence[T], parser: str, parse: Callable[[list[T]], Iterator[Any]]
) -> list[Any]:
    """Return a parse, as a JSON value, for each text.

    ``parse`` is called only on the texts that are not yet cached under the name ``parser``.
    """
    keys = [hashlib.sha256(json.dumps([parser, text]).encode()).digest() for text in texts]

    def as_json(missing: list[T]) -> Iterator[str]:
        return (json.dumps(value, separators=(",", ":")) for value in parse(missing))

    return [json.loads(value) for value in cached("parse", keys, as_json, texts)]


def cached(
    kind: str, keys: list[bytes], compute: Callable[[list[T]], Iterable[Any]], items: Sequence[T]
) -> list[Any]:
    """Return a string or bytes for each item, from the cache named ``kind`` where possible.

    ``compute`` is called only on the items whose keys are not cached. Its results are stored as
    they come, so an interrupted call loses few of them.
    """
    store, values = _Store(kind), dict[bytes, Any]()
    for first in range(0, len(keys), _AT_ONCE // 2):
        some = keys[first : first + _AT_ONCE // 2]
        marks = ",".join("?" * len(some))
        values.update(store.run(f"SELECT key, {kind} FROM {kind}s WHERE key IN ({marks})", [some]))

    missing = {key: item for key, item in zip(keys, items, strict=True) if key not in values}
    fresh = []
    for key, value in zip(missing, compute(list(missing.values())), strict=True):
        values[key] = value
        fresh.append((key, value))
        if len(fresh) == _AT_ONCE or key == next(reversed(missing)):
            store.run(f"INSERT OR REPLACE INTO {kind}s VALUES (?, ?)", fresh)
            fresh = []
    return [values[key] for key in keys]


class _Store:
    """Connects for each transaction, since a connection must not cross a fork."""

    def __init__(self, kind: str) -> None:
        self.kind, self.path, self.usable = kind, cache_folder() / f"{kind}s-{VERSION}.sqlite", True

    def run(self, statement: str, arguments: Sequence[Sequence[Any]]) -> list[Any]:
        if self.usable:
            try:
                private_folder()
                if not self.path.exists():
                    self.path.touch(0o600)
                self.path.chmod(0o600)  # SQLite gives its journal the same mode.
                with closing(sqlite3.connect(self.path, timeout=60)) as db, db:
                    columns = f"key BLOB PRIMARY KEY, {self.kind}"
                    db.execute(f"CREATE TABLE IF NOT EXISTS {self.kind}s ({columns})")
                    return [row for values in arguments for row in db.execute(statement, values)]
            except (OSError, sqlite3.Error) as error:
                self.usable = False
                note(f"{self.kind}s are not cached, as {self.path} cannot be used: {error}")
        return []
