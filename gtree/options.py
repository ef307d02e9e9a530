"""Groups of settings. Each part of gtree declares its own, and gets keywords and flags for them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, dataclass_transform


class Rule(NamedTuple):
    """What a setting's value must be, unless it is ``None``."""

    holds: Callable[[Any], bool]
    words: str


POSITIVE = Rule(lambda value: 0 < value < math.inf, "positive")
NOT_NEGATIVE = Rule(lambda value: 0 <= value < math.inf, "at least 0")
SHARE = Rule(lambda value: 0 <= value < 1, "at least 0 and below 1")
SIZE = Rule(lambda value: value <= 4096, "at most 4,096")


def up_to(most: int) -> Rule:
    return Rule(lambda value: 1 <= value <= most, f"from 1 to {most:,}")


def one_of(choices: Sequence[str]) -> Rule:
    return Rule(choices.__contains__, f"{', '.join(choices[:-1])} or {choices[-1]}")


def option(default: Any, description: str, *rules: Rule, flag: Any = None) -> Any:
    """Declare a setting in a subclass of :class:`Options`.

    Args:
        default: A JSON value.
        description: The help of its flag.
        *rules: What its value must be.
        flag: The type of its flag, if the field's own type is none that a flag can have.
    """
    return field(default=default, metadata={"help": description, "rules": rules, "flag": flag})


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Options:
    """A subclass is a frozen dataclass, whose fields come from :func:`option`.

    Example::

        class RankOptions(Options):
            margin: float = option(1.0, "How far a better text must lead.")
    """

    title: ClassVar[str] = "Task"
    """The heading of its flags in the help."""

    def __init_subclass__(cls) -> None:
        if not hasattr(cls, "choose"):  # A subclass of Settings brings its own decorator.
            dataclass(frozen=True, kw_only=True)(cls)

    def __post_init__(self) -> None:
        for own in declared(type(self)):
            value = getattr(self, own.name)
            for rule in own.metadata.get("rules", ()):
                self._require(own.name, value is None or rule.holds(value), rule.words)

    def _require(self, name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise ValueError(f"{name} must be {rule}, got {getattr(self, name)!r}.")


def layered(*settings: Mapping[str, Any]) -> dict[str, Any]:
    """The later settings override the earlier. A learning rate goes with its optimiser."""
    merged: dict[str, Any] = {}
    for own in settings:
        if len({merged.get("optimizer"), own.get("optimizer")} - {None}) == 2:
            merged.pop("lr", None)
        merged |= own
    return merged


def declared(*groups: Any) -> list[Any]:
    """The dataclass fields of these groups."""
    return [own for group in groups if group is not Options for own in fields(group)]


def names_in(*groups: type[Options]) -> tuple[str, ...]:
    return tuple(own.name for own in declared(*groups))
