"""The settings of a run as one flat class, and the defaults that a run starts from."""

import os
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from typing import Any, Self, cast

from gtree.encoders.options import EncoderOptions, ReadoutOptions, VocabularyOptions
from gtree.support.options import Options, declared, layered, names_in
from gtree.support.registry import TASKS
from gtree.tasks import LAYERS, Task
from gtree.training.options import GENERAL, FileOptions, OptimizerOptions, RunOptions

READING = names_in(FileOptions)
"""The settings that say how files are read."""


def groups_of(task: type[Task]) -> list[type[Options]]:
    """Return the option groups of a task and of its encoder."""
    groups = [task.options, *task.encoder_options, *task.encoder_type.options]
    if task.pools:
        groups.append(ReadoutOptions)
    return [group for group in groups if group is not Options]


class Settings(RunOptions, OptimizerOptions, FileOptions, EncoderOptions, VocabularyOptions):
    """The keyword arguments of :func:`gtree.train` that tasks share.

    A run's settings also have those that its task declares, in a subclass of
    :class:`gtree.tasks.Options`. ``gtree train TASK --help`` describes them all.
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
    """Return :class:`Settings`, extended by the task's own."""
    added = declared(*(group for group in groups_of(task) if not issubclass(Settings, group)))
    members = {field.name: copy(field) for field in added}
    members["__annotations__"] = {field.name: field.type for field in added}
    return type("Settings", (Settings,), members) if added else Settings


def used_by(task: type[Task]) -> set[str]:
    """The settings that a task reads, beside those that all have."""
    return set(names_in(*groups_of(task)))


def choose_settings(
    kind: type[Task], given: Mapping[str, Any], *, own_layer: bool = False
) -> Settings:
    """Return the task's defaults with the ``given`` changes.

    Another task's setting is refused, unless it has its default.

    With ``own_layer``, ``given["layer"]`` names a user's class. It then gets none of the defaults
    of a gtree layer that has the same name.
    """
    given = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in given.items()}
    flat = settings_class(cast(Any, kind))
    known, accepted = names_in(flat), used_by(kind) | set(names_in(*GENERAL))
    for name in given.keys() - known:
        others = (field for task in TASKS.values() for field in declared(*groups_of(task)))
        if (name, given.pop(name)) not in ((field.name, field.default) for field in others):
            _refuse(name, kind, accepted)
    named = {"layer": given.pop("layer")} if own_layer else {}
    chosen = replace(flat.choose(**layered(kind.defaults, given)), **named)
    for name in sorted(set(known) - accepted):
        if getattr(chosen, name) != getattr(flat, name):
            _refuse(name, kind, accepted)
    choice = None if own_layer else LAYERS.get(chosen.layer)
    if choice is not None and choice.learns_tree and not kind.pools:
        raise ValueError(
            f"The layer {chosen.layer} gives one vector a text, and {kind.name} needs one a word."
        )
    for group in groups_of(kind):  # A group may check how its settings fit together.
        group(**{name: getattr(chosen, name) for name in names_in(group)})
    return chosen


class UnknownSettingError(ValueError, TypeError):
    """No task has a setting of this name."""


def _refuse(name: str, kind: type[Task], accepted: set[str]) -> None:
    if tasks := [task.name for task in TASKS.values() if name in used_by(task)]:
        raise ValueError(f"The setting '{name}' is for {', '.join(tasks)}, not for {kind.name}.")
    hint = "".join(f" Did you mean '{near}'?" for near in get_close_matches(name, accepted, 1))
    raise UnknownSettingError(f"There is no setting '{name}'.{hint}")
