"""Finding the wanted columns among the names of a table, whatever its format."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gtree.io.progress import say
from gtree.io.text import InputError, PathLike

Columns = Mapping[str, Sequence[str]]
"""For each wanted column, the names that it may have in the file."""

Rows = Iterator[tuple[int, dict[str, str]]]
Faults = list[InputError] | None

HEADER_WITHIN = 50

_FLAGS = {"right": "--pair-column", "label": "--label-column", "score": "--label-column"}
_FLAGS |= {"equation": "--label-column", "text": "--text-column", "left": "--text-column"}


class MissingColumnError(InputError):
    """No line near the top of a table names all the wanted columns."""


@dataclass
class Wanted:
    """The columns that are to be read from one file. ``unused`` collects the names of the rest."""

    path: PathLike
    columns: Columns
    unused: dict[str, None] = field(default_factory=dict)

    def locate(self, line: int, header: Sequence[str]) -> dict[str, int]:
        """The place of each wanted column that this header has."""
        found = [_plain(name) for name in header]
        places = {}
        for column, names in self.columns.items():
            name = next((name for name in names if _plain(name) in found), None)
            if name is not None:
                if found.count(_plain(name)) > 1:
                    raise InputError(self.path, line, f"two columns are named '{name}'.")
                places[column] = found.index(_plain(name))
        if self.all_in(places):
            others = (name for place, name in enumerate(header) if place not in places.values())
            self.unused |= dict.fromkeys(filter(None, map(str.strip, others)))
        return places

    def all_in(self, places: Mapping[str, int]) -> bool:
        return len(places) == len(self.columns)

    def no_header(self, lines: Iterable[str]) -> InputError:
        wanted = ", ".join(f"'{names[0]}'" for names in self.columns.values())
        first = next((line for line in lines if line.strip()), "")
        cause = f"found no header with the columns {wanted}; the file starts {first[:60]!r}."
        return MissingColumnError(self.path, 1, f"{cause} {self.advice()}")

    def advice(self) -> str:
        named = ", ".join(_FLAGS[key] for key in self.columns if key in _FLAGS)
        return f"Name yours with {named}." if named else ""


def note_title(path: PathLike, header_line: int, lines: Sequence[str]) -> None:
    if any(line.strip() for line in lines[: header_line - 1]):
        say(f"Note: {path} has its header on line {header_line}; the lines above are skipped.")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()
