"""Tables of tasks, layers and data sets by name, to which any package may add."""

import importlib.util
import sys
from collections.abc import Callable, Iterator, MutableMapping
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Generic, TypeVar

T = TypeVar("T")
TaskClass = TypeVar("TaskClass", bound=type)


class Registry(MutableMapping[str, T], Generic[T]):
    """A dictionary by name, which also holds what installed packages offer as entry points.

    Args:
        plural: What the registry holds, such as ``"tasks"``. Entry points are read from the group
            ``gtree.<plural>``.
        convert: Called with a name and the value registered under it; returns the entry to store.
        references: Built-in entries as ``"module:name"``. They are imported on the first look-up.
    """

    def __init__(
        self,
        plural: str,
        convert: Callable[[str, Any], T],
        references: dict[str, str] | None = None,
    ) -> None:
        self.plural, self.references = plural, references or {}
        self._convert, self._entries, self._is_loaded = convert, dict[str, T](), False

    def named(self, name: str) -> T:
        """Return the entry with this name, or raise a ``ValueError`` that lists all names."""
        if name not in self:
            raise ValueError(f"The {self.plural} are {', '.join(self)}; got {name!r}.")
        return self[name]

    def add(self, name: str, value: Any, *, replace: bool = False) -> None:
        """Register a value. A name that is taken is refused, unless ``replace`` is set."""
        if not replace and (name in self._entries or name in self.references):
            raise ValueError(
                f"The {self.plural} have one named {name!r} already. Choose another name, or pass "
                "replace=True."
            )
        self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        self._entries[name] = self._convert(name, value)

    def __getitem__(self, name: str) -> T:
        return self._all()[name]

    def __delitem__(self, name: str) -> None:
        del self._all()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())

    def _all(self) -> dict[str, T]:
        if not self._is_loaded:
            built_in = {
                name: self._convert(name, resolve(r)) for name, r in self.references.items()
            }
            self._entries, self._is_loaded = built_in | self._entries, True
            for point in entry_points(group=f"gtree.{self.plural}"):
                self._load(point)
        return self._entries

    def _load(self, point: Any) -> None:
        from gtree.support.progress import note

        try:
            before = point.name in self._entries
            value = point.load()
            if before or point.name not in self._entries:  # Its module may have registered it.
                self.add(point.name, value)
        except Exception as error:  # Another package's fault must not stop gtree.
            note(f"{point.value}, which a package offers as {point.name!r}, fails: {error}")


def resolve(reference: str) -> Any:
    """Import and return the object named by ``package.module:Name`` or ``file.py:Name``."""
    place, _, name = reference.rpartition(":")
    if not place or not name:
        raise ValueError(f"Expected file.py:Name or package.module:Name, got {reference!r}.")
    module = import_place(place)
    if not hasattr(module, name):
        raise ValueError(f"{place} has no {name!r}.")
    return getattr(module, name)


def import_place(place: str) -> Any:
    """Import a module by its name, or a Python file by its path. A file is run only once."""
    if not place.endswith(".py"):
        try:
            return import_module(place)
        except ModuleNotFoundError as error:
            raise ValueError(f"{place} cannot be imported: {error}.") from None
    file = Path(place).resolve(strict=True)
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") == str(file):
            return module
    name = file.stem if file.stem not in sys.modules else f"{file.stem}_{len(sys.modules)}"
    spec: Any = importlib.util.spec_from_file_location(name, file)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # It may import its neighbours.
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _checked_task(name: str, task: Any) -> Any:
    if not isinstance(task, type) or not hasattr(task, "encoder_type"):
        raise ValueError(f"A task is a subclass of gtree.tasks.Task, got {task!r}.")
    if getattr(task, "name", None) != name or not hasattr(task, "selection"):
        raise ValueError(f"{task.__name__} needs the attributes name = {name!r} and selection.")
    return task


TASKS: Registry[Any] = Registry(
    "tasks",
    _checked_task,
    {
        "classify": "gtree.tasks.classify:Classifier",
        "regress": "gtree.tasks.regress:Regressor",
        "relate": "gtree.tasks.pairs.relate:Relatedness",
        "entail": "gtree.tasks.pairs.entail:Entailment",
        "tag": "gtree.tasks.tag:Tagger",
        "spans": "gtree.tasks.spans:SpanClassifier",
        "depend": "gtree.tasks.depend:DependencyParser",
        "slots": "gtree.tasks.slots:Slots",
        "parse": "gtree.tasks.parse:Parser",
        "greedy": "gtree.tasks.parse:GreedyParser",
        "bracket": "gtree.tasks.parse:Bracketer",
        "solve": "gtree.tasks.solve:Solver",
        "game": "gtree.tasks.game:Player",
    },
)
"""The task classes by name. Defined here so that the command line can list them without torch."""


def register_task(task: TaskClass, *, replace: bool = False) -> TaskClass:
    """Register a task, so that ``gtree.train`` and the command line know it by its ``name``.

    It returns the class, and so works as a decorator.

    Args:
        task: A subclass of :class:`gtree.tasks.Task`.
        replace: Allow it to replace a task of the same name.
    """
    TASKS.add(getattr(task, "name", ""), task, replace=replace)
    return task
