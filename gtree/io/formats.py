"""The table of file formats. Training, checking and prediction all read files through it."""

import heapq
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, ClassVar, NamedTuple

from torch_geometric.data import Data

from gtree.support.files import InputError, PathLike, as_file, report, suffix_of
from gtree.support.progress import quietly
from gtree.support.registry import Registry

Numbered = Iterable[tuple[int | None, Data]]
"""Graphs, each with the line on which it starts, or with ``None`` if the file has no lines."""


@dataclass(frozen=True)
class Reading:
    """What a file is being read for.

    Attributes:
        task: The task's name. It is empty if the file is only checked or drawn.
        pipeline: The parser or notation for raw text, as in :func:`gtree.from_text`.
        processes: How many processes may parse.
        columns: In prediction, the columns that make up one input: two for a model of pairs.
        faults: Collects the errors of faulty examples. If it is ``None``, the first one is raised.
    """

    task: str
    pipeline: str
    processes: int = 1
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    faults: list[InputError] | None = None

    def refuse(self, path: PathLike, line: int | None, cause: str) -> None:
        """Report a faulty example. If this returns, leave the example out and read on."""
        report(InputError(path, line, cause), self.faults)


class Input(NamedTuple):
    """One input for prediction. For a faulty one, ``value`` is the error."""

    line: int | None
    value: Any
    id: str | None = None


class Format:
    """The base class of file formats. :func:`gtree.register_format` shows an example.

    A format of your own sets ``suffixes`` and ``tasks``, and writes :meth:`examples`.
    """

    holds: ClassVar[str] = "data of another kind"
    """What such a file holds, for messages."""
    suffixes: ClassVar[tuple[str, ...]] = ()
    """The endings of such files' names, in lower case and with the dot."""
    word_endings: ClassVar[tuple[str, ...]] = ()
    """Those of the suffixes that also end words, as in ``Node.js``, and so may end a text."""
    tasks: ClassVar[tuple[str, ...]] = ()
    """The tasks that can learn from such a file."""
    assumed: ClassVar[bool] = False
    """Whether these tasks try this format on a file that no format recognises."""
    gives_way: ClassVar[bool] = False
    """Whether its files may be meant as another format, which any other task then reads them in."""
    in_folders: ClassVar[bool] = True
    """Whether a file with such a suffix counts as data when its folder is read."""
    whole_files: ClassVar[bool] = False
    """Whether each file is one example, so that :meth:`inputs` also takes a folder of them."""
    pipelines: ClassVar[tuple[str, ...]] = ()
    """A model with one of these pipelines has learned from this format, and expects it."""

    def recognizes(self, path: PathLike) -> bool:
        """Whether a file or folder is in this format. By default, its suffix decides."""
        return suffix_of(path) in self.suffixes

    def fits(self, path: PathLike) -> bool:
        """Whether one of ``pipelines`` reads a file in this format, whatever else it looks like."""
        return False

    def guess_task(self, path: PathLike) -> str:
        """The task that the file is most likely meant for. By default, the first of ``tasks``."""
        return self.tasks[0]

    def examples(self, path: PathLike, reading: Reading) -> Numbered:
        """Yield ``(line, graph)`` for each example, with the target of ``reading.task``."""
        raise NotImplementedError

    def inputs(self, path: PathLike, reading: Reading) -> Iterable[tuple[Any, ...]]:
        """Yield ``(line, input)`` or ``(line, input, id)`` for a model's ``predict``.

        By default the inputs are the examples.
        """
        return self.examples(path, reading)

    def piped(
        self, name: PathLike, lines: Iterable[tuple[int, str]], reading: Reading
    ) -> Iterable[tuple[Any, ...]] | None:
        """As :meth:`inputs`, from standard input. With ``None``, each line is one text."""
        return None

    def check(self, path: PathLike, reading: Reading) -> Numbered:
        """Yield what ``gtree check`` describes if no task is named. By default, the examples."""
        return self.examples(path, reading)

    def store(self, path: PathLike) -> Sequence[Data] | None:
        """If the file is a data set that stays on disk and serves any task, open it."""
        return None


def _entry(name: str, kind: Any) -> Format:
    if not (isinstance(kind, type) and issubclass(kind, Format)):
        raise ValueError(f"A format is a subclass of gtree.io.Format, got {kind!r}.")
    if isinstance(kind.tasks, str) or not all(s[:1] == "." and s.islower() for s in kind.suffixes):
        raise ValueError(
            f"The format {name} needs tuples, as in suffixes = ('.abc',) and tasks = ('classify',)."
        )
    return kind()


FORMATS: Registry[Format] = Registry(
    "formats",
    _entry,
    {
        "shards": "gtree.io.graphs.format:ShardFolders",
        "code": "gtree.io.code.format:CodeFiles",
        "aiger": "gtree.io.circuits.aiger:AigerFiles",
        "images": "gtree.io.images:ImageFiles",
        "plans": "gtree.io.nested.formats:PlanFiles",
        "graphs": "gtree.io.graphs.format:GraphFiles",
        "marked": "gtree.io.text.marked.files:MarkedFiles",
        "nested": "gtree.io.nested.formats:NestedFiles",
        "table": "gtree.io.tables.format:Tables",
        "conllu": "gtree.io.treebanks.formats:ConlluFiles",
        "brackets": "gtree.io.treebanks.formats:BracketFiles",
        "lines": "gtree.io.text.lines:Lines",
    },
)
"""The formats by name. A file has the first one that recognises it, and users' own come first."""


def register_format(name: str, kind: type[Format], *, replace: bool = False) -> None:
    """Register a file format, so that ``gtree.train`` and every command read it.

    Args:
        name: The name, such as ``"heads"``.
        kind: A subclass of :class:`gtree.io.Format`.
        replace: Allow it to replace a format of the same name.

    Example::

        class Chains(gtree.io.Format):
            suffixes, tasks = (".chains",), ("classify",)

            def examples(self, path, reading):
                for line, text in gtree.io.read_lines(path):
                    label, *words = text.split()
                    chain = gtree.graph.from_heads([*range(1, len(words)), -1], words)
                    yield line, chain.update({"label": label})

        gtree.register_format("chains", Chains)
    """
    FORMATS.add(name, kind, replace=replace)


def recognized(path: PathLike, pipeline: str = "", task: str = "") -> Format | None:
    """Return the format of a file or folder, or ``None`` if no format recognises it."""
    with quietly():  # A file's notes come when it is read.
        if (own := format_of_pipeline(pipeline)) and own.fits(path):
            return own
        for name in sorted(FORMATS, key=FORMATS.references.__contains__):
            entry = FORMATS[name]
            is_passed_over = entry.gives_way and task not in ("", *entry.tasks)
            if not is_passed_over and entry.recognizes(path):
                return entry
    return None


def format_of_pipeline(pipeline: str) -> Format | None:
    """Return the format that a model with this pipeline expects, if there is one."""
    return next((entry for entry in FORMATS.values() if pipeline in entry.pipelines), None)


def format_of_whole_files(folder: PathLike) -> Format | None:
    """Return the format of the examples that a folder directly holds, one in each file."""
    suffixes = set(map(suffix_of, os.listdir(folder)))
    return next((e for e in FORMATS.values() if e.whole_files and suffixes & {*e.suffixes}), None)


def format_for(path: PathLike, task: str = "", pipeline: str = "") -> Format:
    """Return the format in which a task, or any task, reads its examples from this file."""
    if not task:
        return recognized(path, pipeline) or FORMATS["table"]
    serving = [entry for entry in FORMATS.values() if task in entry.tasks]
    entry = recognized(path, pipeline, task) or next((e for e in serving if e.assumed), None)
    if entry is not None and entry in serving:
        return entry
    if not serving:
        raise InputError(path, None, f"the task {task} reads no files. Give it graphs.")
    wanted = f"The task {task} learns from {' or '.join(other.holds for other in serving)}."
    if entry is None:
        raise InputError(path, None, f"is in no format that gtree knows. {wanted}")
    suited = f" (for the task {', '.join(entry.tasks)})" if entry.tasks else ""
    raise InputError(path, None, f"holds {entry.holds}{suited}. {wanted}")


def guess_task(path: PathLike, pipeline: str = "") -> str:
    """Return the task that a file is most likely meant for."""
    with quietly():
        return format_for(path, "", pipeline).guess_task(path)


def has_data_suffix(path: PathLike) -> bool:
    """Whether the file's suffix alone makes it data, in a folder that also holds other things."""
    return any(entry.in_folders and suffix_of(path) in entry.suffixes for entry in FORMATS.values())


def reading_name(task: Any) -> str:
    """The name under which a task's class reads files: its own, or that of a task it extends."""
    names = [vars(kind)["name"] for kind in task.__mro__ if "name" in vars(kind)]
    served = {name for entry in FORMATS.values() for name in entry.tasks}
    return next((name for name in names if name in served), names[0])


def read_examples(path: PathLike, reading: Reading) -> Iterator[Data]:
    """Yield a file's examples for ``reading.task``, one by one."""
    entry = format_for(path, reading.task, reading.pipeline)
    return located(path, entry.examples(path, reading), reading)


def located(path: PathLike, numbered: Numbered, reading: Reading) -> Iterator[Data]:
    """Give each graph its ``file:line`` as ``source``, so that a later error can point to it."""
    data = None
    for line, data in numbered:
        if line is not None:
            data.source = f"{os.fspath(path)}:{line}"
        yield data
    if data is None and not reading.faults:
        raise InputError(path, None, "holds no examples.")


class InputStream(Iterator[Any]):
    """Inputs for a model's ``predict``. Iterating over them raises the first fault.

    Attributes:
        entries: The same inputs with their lines and ids, and with each fault in its place.
        source: The file that they come from, if any.
    """

    def __init__(self, entries: Iterable[Input], source: PathLike = "") -> None:
        self.entries, self.source = iter(entries), source

    def __next__(self) -> Any:
        if isinstance(value := next(self.entries).value, InputError):
            raise value
        return value


def read_inputs(
    path: PathLike,
    task: str,
    pipeline: str,
    columns: Mapping[str, Sequence[str]],
    *,
    table: bool = False,
) -> InputStream:
    """Read a file or folder of inputs, which need no labels.

    A file that no format recognises has one input on each line, unless ``table`` is set.
    """
    entry = recognized(path, pipeline, task)
    if entry is None and os.path.isdir(path):
        # A stray program or circuit among tables does not make them a folder of such inputs.
        whole = format_of_whole_files(path)
        data = {suffix_of(name) for name in os.listdir(path) if has_data_suffix(name)}
        is_pure = whole is not None and data <= {*whole.suffixes}
        entry = format_of_pipeline(pipeline) or (whole if is_pure else None)
    entry = entry or FORMATS["table" if table else "lines"]
    if "id" in as_file(path).columns and entry is not FORMATS["table"]:
        raise InputError(path, None, "is not a table, so it has no column of ids.")
    faults: list[InputError] = []
    entries = entry.inputs(path, Reading(task, pipeline, 1, columns, faults))
    return as_stream(path, entries, faults)


def as_stream(
    path: PathLike, entries: Iterable[tuple[Any, ...]], faults: list[InputError]
) -> InputStream:
    """Join what a format's ``inputs`` yields with the faults that it reports."""
    return InputStream(_with_faults((Input(*entry) for entry in entries), faults), path)


def _with_faults(entries: Iterator[Input], faults: list[InputError]) -> Iterator[Input]:
    """Put each fault where its input would stand. A reader may report faults ahead of time."""
    waiting: list[tuple[int, int, InputError]] = []

    def due(line: int | None) -> Iterator[Input]:
        for fault in faults:
            heapq.heappush(waiting, (fault.line or 0, next(order), fault))
        faults.clear()
        while waiting and (line is None or waiting[0][0] <= line):
            fault = heapq.heappop(waiting)[-1]
            yield Input(fault.line, fault)

    order = count()
    for entry in entries:
        yield from due(entry.line)
        yield entry
    yield from due(None)
