"""The data sets that ``gtree.train`` and the command line know by name."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import signature
from typing import Any

from torch_geometric.data import Data

from gtree.datasets import circuits, marked
from gtree.datasets.plans import load_plans
from gtree.datasets.problems import EnglishProblems, Math23K
from gtree.datasets.recursion import LONGER_TESTS, ListOps, Logic, NeuralArchitectures
from gtree.datasets.relations_game import GAMES, game_split
from gtree.datasets.sick import SICK
from gtree.datasets.sst import SST
from gtree.datasets.treebanks import CRAFT, GUM
from gtree.datasets.ud import UD
from gtree.support.registry import Registry

SPLITS = ("train", "dev", "test")


class NamedData(tuple[str, Callable[[str, str, int], Sequence[Data]]]):
    """A registered data set, as the pair ``(default task, load)``.

    ``load(split, pipeline, processes)`` returns the graphs of one split.
    """

    tasks: tuple[str, ...] = ()
    """The tasks that the data set is for. If this is empty, any task may use it."""
    splits: tuple[str, ...] = SPLITS


def _entry(name: str, given: Any) -> NamedData:
    if isinstance(given, tuple):
        return given if isinstance(given, NamedData) else NamedData(given)
    wanted = signature(given).parameters

    def load(split: str, pipeline: str, processes: int) -> Sequence[Data]:
        offered = {"pipeline": pipeline, "processes": processes}
        return given(split, **{key: value for key, value in offered.items() if key in wanted})

    return NamedData(("", load))


NAMED: Registry[NamedData] = Registry("datasets", _entry)
"""The data sets that a command takes by name."""

NAMED_DEFAULTS: dict[Any, dict[str, Any]] = {}
"""For each data set, the default settings that replace those of the task."""


def register_dataset(
    name: str,
    load: Callable[..., Sequence[Data]],
    *,
    tasks: Sequence[str] = (),
    splits: Sequence[str] = SPLITS,
    defaults: Mapping[str, Any] | None = None,
    replace: bool = False,
) -> None:
    """Register a data set, so that its name can be given wherever gtree takes data.

    Args:
        name: The name, such as ``"my-trees"``.
        load: A function from a split's name to that split's graphs. If the function has a parameter
            ``pipeline`` or ``processes``, it is passed the run's setting of that name.
        tasks: The tasks that the data set is for; ``compare`` uses the first. By default, any task.
        splits: The splits that ``load`` can give. Without ``dev``, part of ``train`` is held out. A
            training run scores every split whose name begins with ``test``.
        defaults: Training settings to use with this data set, in place of the task's defaults.
        replace: Allow it to replace a data set of the same name.

    Example::

        circuits = list(gtree.read_graphs("datasets/samples/circuits.jsonl"))
        splits = {"train": circuits[:20], "dev": circuits[20:25], "test": circuits[25:]}
        gtree.register_dataset("circuits", lambda split: splits[split], tasks=["regress"])
    """
    tasks = (tasks,) if isinstance(tasks, str) else tuple(tasks)
    entry = NamedData((tasks[0] if tasks else "", _entry(name, load)[1]))
    entry.tasks, entry.splits = tasks, tuple(splits)
    NAMED.add(name, entry, replace=replace)
    NAMED_DEFAULTS[name] = dict(defaults or {})


def tasks_of(name: str) -> tuple[str, ...]:
    """Return the tasks that a named data set is for. The tuple is empty if any task may use it."""
    entry = NAMED[name]
    return entry.tasks or tuple(filter(None, entry[:1]))


def _parsed(kind: Any, split: str, pipeline: str, processes: int) -> Sequence[Data]:
    return kind(split, pipeline=pipeline, processes=processes)


register_dataset("sst", lambda split: SST(split), tasks=["classify"])
register_dataset("sst-binary", lambda split: SST(split, binary=True), tasks=["classify"])
register_dataset("sst-dependency", partial(_parsed, SST), tasks=["classify"])
register_dataset("sick", partial(_parsed, SICK), tasks=["relate", "entail"])
register_dataset("ewt", lambda split: UD(split), tasks=["slots", "tag", "depend"])
register_dataset(
    "gsd", lambda split: UD(split, treebank="Chinese-GSD-r1.4"), tasks=["slots", "tag", "depend"]
)
register_dataset(
    "hebrew",
    lambda split: UD("dev" if split == "train" else split, treebank="Hebrew-HTB"),
    tasks=["depend", "tag"],
    splits=["train", "test"],
)
register_dataset(
    "craft", lambda split: CRAFT(split, simplify=True), tasks=["parse", "greedy", "bracket", "tag"]
)
register_dataset(
    "gum", lambda split: GUM(split, simplify=True), tasks=["parse", "greedy", "bracket", "tag"]
)
register_dataset(
    "math23k",
    lambda split: Math23K(split),
    tasks=["solve"],
    defaults={"pipeline": "zh_core_web_sm", "batch_size": 64},
)
for _name in ("mawps", "asdiv-a", "svamp"):
    register_dataset(_name, partial(EnglishProblems, name=_name), tasks=["solve"])
for _name in marked.FILES:
    register_dataset(_name, partial(_parsed, partial(marked.MarkedSpans, _name)), tasks=["spans"])
for _suffix, _operators in (("", False), ("-operators", True)):
    register_dataset(
        f"logic{_suffix}",
        partial(Logic, operators=_operators),
        tasks=["entail"],
        splits=(*SPLITS, *LONGER_TESTS),
    )
    register_dataset(
        f"listops{_suffix}", partial(ListOps, operators=_operators), tasks=["classify"]
    )
register_dataset(
    "listops-short",
    partial(ListOps, max_tokens=20),
    tasks=["classify"],
    splits=(*SPLITS, "test500"),
)
register_dataset("na", NeuralArchitectures, tasks=["regress"])
register_dataset("epfl", circuits.EPFL, tasks=["regress"], splits=circuits.SPLITS)
register_dataset("plans", load_plans, tasks=["regress"])
for _name in GAMES:
    register_dataset(f"relations-{_name}", partial(game_split, _name), tasks=["game"])
