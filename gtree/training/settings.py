"""All groups of settings as one flat class, and the defaults that a run starts from."""

import os
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from typing import TYPE_CHECKING, Any, Self, cast

from gtree.encoders.options import ReadoutOptions, WordOptions
from gtree.support.options import Options, declared, layered, names_in
from gtree.support.registry import TASKS
from gtree.tasks import LAYERS, Task
from gtree.training.options import (
    COMPARE_DEFAULTS,
    GENERAL,
    PER_MODEL,
    FileOptions,
    OptimizerOptions,
    RunOptions,
)

__all__ = ["COMPARE_DEFAULTS", "PER_MODEL", "READING", "TASK_DEFAULTS", "Settings"]

READING = names_in(FileOptions)
"""The settings that say how files are read."""

TASK_DEFAULTS: dict[str, dict[str, Any]] = {
    name: TASKS[name].defaults for name in TASKS.references if TASKS[name].defaults
}
"""Where a task's defaults differ from those of :class:`Settings`."""


def groups_of(task: type[Task]) -> list[type[Options]]:
    """Return the option groups of a task and of its encoder."""
    groups = [task.options, *task.encoder_type.options]
    if task.pools:
        groups.append(ReadoutOptions)
    return [group for group in groups if group is not Options]


def _merged(name: str, groups: list[Any]) -> Any:
    """Merge groups into one dataclass. If two have a field of one name, the earlier group wins."""
    unique = list(dict.fromkeys(groups))
    bases = [g for g in unique if not any(g is not o and issubclass(o, g) for o in unique)]
    return dataclass(frozen=True, kw_only=True)(type(name, tuple(bases), {"choose": None}))


if TYPE_CHECKING:

    class _AllGroups(RunOptions, OptimizerOptions, FileOptions, WordOptions):
        def __init__(self, **values: Any) -> None: ...

        def __getattr__(self, name: str) -> Any: ...

else:
    _BUILT_IN = [group for name in TASKS.references for group in groups_of(TASKS[name])]
    _AllGroups = _merged("_AllGroups", [*GENERAL, *_BUILT_IN])


class Settings(_AllGroups):
    """The keyword arguments of :func:`gtree.train`, for all of gtree's own tasks.

    Each setting is declared by the task or encoder that uses it, in a subclass of
    :class:`gtree.support.options.Options`. ``gtree train TASK --help`` describes those of one task.
    """

    @classmethod
    def choose(cls, **given: Any) -> Self:
        """Fill in what is not given with defaults that suit the model and the optimiser."""
        if given.get("layer") in LAYERS:
            given = layered(LAYERS[given["layer"]].defaults, given)
        if given.get("readout", "root") != "root":
            given.setdefault("optimizer", "adam")  # At Adagrad's rate they stay at chance.
        if given.get("optimizer") == "adam":
            given.setdefault("lr", 0.001)
        if (given.get("max_nodes") or 0) > 0:
            given.setdefault("batch_size", given["max_nodes"])
        return cls(**given)


@cache
def settings_class(task: type[Task]) -> type[Settings]:
    """Return :class:`Settings`, extended by the fields of a task from outside gtree."""
    new = [group for group in groups_of(task) if not issubclass(Settings, group)]
    if not new:
        return Settings
    members = {field.name: copy(field) for field in declared(*new)}
    members["__annotations__"] = {field.name: field.type for field in declared(*new)}
    return dataclass(frozen=True, kw_only=True)(type("Settings", (Settings,), members))


def used_by(task: type[Task]) -> set[str]:
    """The settings that a task reads, beside those that all have."""
    return {*task.settings, *task.encoder_type.settings, *names_in(*groups_of(task))}


def choose_settings(
    kind: type[Task], given: Mapping[str, Any], *, own_layer: bool = False
) -> Settings:
    """Return the task's defaults with the ``given`` changes. Another task's setting is refused.

    With ``own_layer``, ``given["layer"]`` names a user's class. It then gets none of the defaults
    of a gtree layer that has the same name.
    """
    given = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in given.items()}
    flat = settings_class(cast(Any, kind))
    known, accepted = names_in(flat), used_by(kind) | set(names_in(*GENERAL))
    for name in given.keys() - known:
        _refuse(name, kind, accepted)
    named = {"layer": given.pop("layer")} if own_layer else {}
    chosen = replace(flat.choose(**layered(kind.defaults, given)), **named)
    for name in sorted(set(known) - accepted):
        if getattr(chosen, name) != getattr(flat, name):
            _refuse(name, kind, accepted)
    for group in groups_of(kind):  # A group from outside may have checks of its own.
        group(**{name: getattr(chosen, name) for name in names_in(group)})
    return chosen


class UnknownSettingError(ValueError, TypeError):
    """No task has a setting of this name."""


def _refuse(name: str, kind: type[Task], accepted: set[str]) -> None:
    if tasks := [task.name for task in TASKS.values() if name in used_by(task)]:
        raise ValueError(f"The setting '{name}' is for {', '.join(tasks)}, not for {kind.name}.")
    hint = "".join(f" Did you mean '{near}'?" for near in get_close_matches(name, accepted, 1))
    raise UnknownSettingError(f"There is no setting '{name}'.{hint}")
