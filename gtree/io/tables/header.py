"""Finding the wanted columns among the names of a table, whatever its format."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gtree.support.files import InputError, PathLike
from gtree.support.progress import note

Columns = Mapping[str, Sequence[str]]
"""For each wanted column, the names that it may have in the file."""

Rows = Iterator[tuple[int, dict[str, str]]]
"""Each row's line number, and its cells by column."""

Faults = list[InputError] | None
"""A list that collects the errors of faulty rows, or ``None`` to raise the first one."""

HEADER_WITHIN = 50

_FLAGS = {"right": "--pair-column", "label": "--label-column", "score": "--label-column"}
_FLAGS |= {"equation": "--label-column", "text": "--text-column", "left": "--text-column"}


class MissingColumnError(InputError):
    """No line near the top of a table names all the wanted columns."""


@dataclass
class Wanted:
    """The columns that are to be read from one file. ``unused`` collects the names of the rest.

    In the ``verbatim`` columns, white space is kept as the file has it.
    """

    path: PathLike
    columns: Columns
    verbatim: Collection[str] = ()
    unused: dict[str, None] = field(default_factory=dict)

    def locate(self, line: int, header: Sequence[str]) -> dict[str, int]:
        """Map each wanted column that this header has to its index."""
        plain_names = [plain_name(name) for name in header]
        places = {}
        for column, names in self.columns.items():
            name = next((name for name in names if plain_name(name) in plain_names), None)
            if name is not None:
                if plain_names.count(plain_name(name)) > 1:
                    raise InputError(self.path, line, f"two columns are named '{name}'.")
                places[column] = plain_names.index(plain_name(name))
        if self.all_in(places):
            others = (name for place, name in enumerate(header) if place not in places.values())
            self.unused |= dict.fromkeys(filter(None, map(str.strip, others)))
        return places

    def all_in(self, places: Mapping[str, int]) -> bool:
        """Whether :meth:`locate` found every wanted column."""
        return len(places) == len(self.columns)

    def no_header(self, lines: Iterable[str]) -> InputError:
        """Return the error for a file in which no line names all the wanted columns."""
        wanted = ", ".join(f"'{names[0]}'" for names in self.columns.values())
        first = next((line for line in lines if line.strip()), "")
        cause = f"found no header with the columns {wanted}; the file starts {first[:60]!r}."
        return MissingColumnError(self.path, 1, f"{cause} {self.advice()}")

    def advice(self) -> str:
        """Return a sentence that names the flags for choosing the wanted columns."""
        named = ", ".join(_FLAGS[key] for key in self.columns if key in _FLAGS)
        return f"Name yours with {named}." if named else ""


def note_title(path: PathLike, header_line: int, lines: Sequence[str]) -> None:
    """Say that the lines above the header are skipped, unless all of them are blank."""
    if any(line.strip() for line in lines[: header_line - 1]):
        note(f"{path} has its header on line {header_line}; the lines above are skipped.")


def plain_name(name: str) -> str:
    """A column's name without the differences of case and spacing that are ignored."""
    return re.sub(r"[\s_-]+", "", name).casefold()
