"""Which spellings are one label, and whether the labels of the splits fit together."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from decimal import Decimal

from gtree.io.lists import items_of
from gtree.support.progress import note

_WHOLE = re.compile(r"\+?(-?(?:0|[1-9][0-9]*))(?:[.,]0{1,2}|\.0*)?")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,3})?")
_SHOWN = 10
_IMBALANCE = 10
"""Labels are imbalanced if the commonest has over this many times the examples of the rarest."""


def folded(label: str) -> str:
    """Remove differences of letter case, and between full-width and ordinary letters."""
    return unicodedata.normalize("NFKC", label).casefold()


def label_key(label: str) -> str:
    """Return a key that all spellings of a label share: ``1``, ``1.0`` and ``+1`` are one."""
    key = folded(label).replace("\u2212", "-")
    if whole := _WHOLE.fullmatch(key):
        return whole[1].replace("-0", "0")
    value = _value(key) if "e" in key and "." in key else None  # As numpy writes numbers.
    return str(int(value)) if value is not None and value == int(value) else key


def spellings(training: Counter[str], dev: Counter[str]) -> dict[str, str]:
    """For each label as it is written, the commonest training spelling of the same label.

    ``1.1`` and ``1.10``, or ``1`` and ``01``, may be different codes. They stay apart if training
    has both.
    """
    by_key: dict[str, str] = {}
    for label, _ in training.most_common():
        by_key.setdefault(label_key(label), label)
    by_value: dict[Decimal, str] = {}
    for key, label in by_key.items():
        if (value := _value(key)) is not None and by_value.setdefault(value, label) != label:
            note(f"the labels {by_value[value]!r} and {label!r} are read as two classes.")
    for label, _ in dev.most_common():
        by_key.setdefault(label_key(label), same_number(label, by_value.values()) or label)
    usual_spelling = {label: by_key[label_key(label)] for label in (*training, *dev)}
    for label, usual in usual_spelling.items():
        if label != usual:
            note(f"the label {label!r} is read as {usual!r}.")
    return usual_spelling


def same_number(label: str, known: Collection[str]) -> str | None:
    """The known label that is another way to write this number, if any."""
    value = _value(label_key(label))
    return None if value is None else next((k for k in known if _value(folded(k)) == value), None)


def review_labels(training: Collection[str], other: Mapping[str, int], split: str = "dev") -> None:
    """Refuse a split that shares no label with training, and note one that has some new labels."""
    new = sorted(label for label in other if label not in training)
    if new and len(new) == len(other):
        raise ValueError(
            f"The training data has the labels {_listed(training)}, and the {split} data has "
            f"{_listed(new)}. Give both the same labels."
        )
    if new:
        note(
            f"the {split} labels {_listed(new)} do not occur in training. They count as "
            f"wrong: {sum(other[label] for label in new):,} of {sum(other.values()):,}."
        )


def refuse_scores(labels: Collection[str]) -> None:
    """Refuse labels that are lists, or mostly numbers of which some are fractions.

    Numbers pass if two are spelled differently and have one value, as the codes 1.1 and 1.10 do.
    """
    hint = "If each is the name of a class, pass --verbatim-labels."
    if lists := [label for label in labels if items_of(label) is not None]:
        raise ValueError(
            f"The label {lists[0][:60]} is a list, and only the task classify learns several "
            f"labels for an example. For vectors, use regress. {hint}"
        )
    keys = {label_key(label).replace(",", ".") for label in labels}
    values = [value for value in map(_value, keys) if value is not None]
    fractions = [value for value in values if value != value.to_integral_value()]
    if fractions and 2 * len(values) > len(keys) and len(set(fractions)) == len(fractions):
        raise ValueError(
            f"Labels such as {min(fractions)} are scores. Learn them with the task regress, or for "
            f"pairs with relate. {hint}"
        )


def note_imbalance(counts: Counter[str]) -> None:
    (common, most), (rare, fewest) = counts.most_common()[0], counts.most_common()[-1]
    if most > _IMBALANCE * fewest or most > 0.8 * counts.total():
        note(
            f"the labels are imbalanced: {common!r} has {most:,} examples, and {rare!r} has "
            f"{fewest:,}. Accuracy can hide a rare label. Consider --class-weights balanced and "
            "--select macro_f1."
        )


def _value(key: str) -> Decimal | None:
    return Decimal(key) if _NUMBER.fullmatch(key) else None


def _listed(labels: Collection[str]) -> str:
    shown = ", ".join(map(repr, sorted(labels)[:_SHOWN]))
    return shown if len(labels) <= _SHOWN else f"{shown} and {len(labels) - _SHOWN:,} more"
