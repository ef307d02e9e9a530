"""Groups of settings. Each setting becomes a keyword of ``gtree.train`` and a command-line flag."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, dataclass_transform


class Rule(NamedTuple):
    """A condition on a setting's value. It is not applied to ``None``.

    Attributes:
        holds: Returns whether a value is allowed.
        words: The condition for the error message, to follow "must be".
    """

    holds: Callable[[Any], bool]
    words: str


POSITIVE = Rule(lambda value: 0 < value < math.inf, "positive")
NOT_NEGATIVE = Rule(lambda value: 0 <= value < math.inf, "at least 0")
SHARE = Rule(lambda value: 0 <= value < 1, "at least 0 and below 1")
SIZE = Rule(lambda value: value <= 4096, "at most 4,096")


def up_to(most: int) -> Rule:
    """Return a rule that allows the values from 1 to ``most``."""
    return Rule(lambda value: 1 <= value <= most, f"from 1 to {most:,}")


def one_of(choices: Sequence[str]) -> Rule:
    """Return a rule that allows only these strings."""
    return Rule(choices.__contains__, f"{', '.join(choices[:-1])} or {choices[-1]}")


def option(default: Any, description: str, *rules: Rule, flag: Any = None) -> Any:
    """Declare a setting in a subclass of :class:`Options`.

    Args:
        default: The default, which must be a JSON value.
        description: The help text of the setting's command-line flag.
        *rules: Conditions that the value must meet, such as ``POSITIVE``.
        flag: The type of the flag, for a field whose own type the command line cannot parse.
    """
    return field(default=default, metadata={"help": description, "rules": rules, "flag": flag})


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Options:
    """Base class for a group of settings. A subclass is a frozen, keyword-only dataclass.

    Declare each field with :func:`option`.

    Example::

        from gtree.support.options import POSITIVE, Options, option

        class RankOptions(Options):
            margin: float = option(1.0, "How far the better text's score must lead.", POSITIVE)

        print(RankOptions(margin=0.5).margin)  # 0.5
    """

    title: ClassVar[str] = "Task"
    """The heading under which ``--help`` lists the group's flags."""

    def __init_subclass__(cls, kw_only: bool = True) -> None:
        dataclass(frozen=True, kw_only=kw_only)(cls)

    def __post_init__(self) -> None:
        for setting in declared(type(self)):
            value = getattr(self, setting.name)
            for rule in setting.metadata.get("rules", ()):
                self._require(setting.name, value is None or rule.holds(value), rule.words)

    def _require(self, name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise ValueError(f"{name} must be {rule}, got {getattr(self, name)!r}.")


def layered(*settings: Mapping[str, Any]) -> dict[str, Any]:
    """Merge dictionaries of settings; later ones override earlier ones.

    A dictionary that changes ``optimizer`` also discards the earlier ``lr``, which was chosen for
    the other optimiser.
    """
    merged: dict[str, Any] = {}
    for overrides in settings:
        if len({merged.get("optimizer"), overrides.get("optimizer")} - {None}) == 2:
            merged.pop("lr", None)
        merged |= overrides
    return merged


def declared(*groups: Any) -> list[Any]:
    """The dataclass fields of these groups."""
    return [setting for group in groups if group is not Options for setting in fields(group)]


def names_in(*groups: type[Options]) -> tuple[str, ...]:
    """Return the names of the settings in these groups."""
    return tuple(setting.name for setting in declared(*groups))
