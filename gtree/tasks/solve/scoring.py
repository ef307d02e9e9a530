"""Which tree of a beam is the answer, whether it is right, and the scores by length and type."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from fractions import Fraction
from itertools import pairwise
from typing import Any

from torch_geometric.data import Data

from gtree.expressions import OPERATORS, Value
from gtree.expressions.arithmetic import apply, fold
from gtree.expressions.numbers import literal_value
from gtree.nn import Decoded
from gtree.tasks.base import Outputs, share
from gtree.tasks.solve.problems import problem_types, type_of

_LENGTHS = ("1", "2", "3", "4", "5_or_more")
_CONFIDENCES = (0, 50, 70, 90, 99, 100)


def value_of(prefix: list[str]) -> Value:
    return fold(prefix, literal_value, apply) if is_tree(prefix) else None


def is_tree(prefix: list[str]) -> bool:
    wanted = 1
    for token in prefix:
        wanted += (1 if token in OPERATORS else -1) if wanted else len(prefix)
    return wanted == 0


def kind_of_number(value: Fraction | float | str) -> str:
    """``whole``; ``decimal``, with at most three places; or ``other``, such as 1/3."""
    denominator = Fraction(value).denominator
    return "whole" if denominator == 1 else "other" if 1000 % denominator else "decimal"


def with_prior(
    trees: list[Decoded],
    beam: list[Decoded],
    value: Callable[[Decoded], Value],
    kinds: Mapping[str, int] | None,
) -> list[Decoded]:
    """Weigh each tree's probability by how often training has its kind of value, plus one.

    Args:
        trees: The trees to weigh.
        beam: The trees from which the answer is chosen. All others count as being of the commonest
            kind, so that the probabilities add up to 1 at most, however many trees are listed.
        value: Gives a tree's value.
        kinds: The training answers' counts by :func:`kind_of_number`; ``None`` for no prior.
    """
    if not kinds:
        return trees
    counts, most = kinds, 1 + max(kinds.values())

    def weight(tree: Decoded) -> float:
        found = value(tree)
        return (1 if found is None else 1 + counts.get(kind_of_number(found), 0)) / most

    masses = [(math.exp(tree.log_prob), weight(tree)) for tree in beam]
    outside = max(1 - sum(mass for mass, _ in masses), 0)
    total = outside + sum(mass * factor for mass, factor in masses)
    weighed = (t._replace(log_prob=t.log_prob + math.log(weight(t) / total)) for t in trees)
    return sorted(weighed, key=lambda tree: -tree.log_prob)


def choose(trees: list[Decoded], values: list[Value], *, negative: bool) -> Decoded:
    """Choose the tree whose value has the most probability, summed over all trees.

    A tree without a value is chosen only as a last resort. So is one with a negative value, unless
    ``negative`` allows it.
    """
    mass: dict[Value, float] = defaultdict(float)
    for tree, value in zip(trees, values, strict=True):
        mass[value] += math.exp(tree.log_prob - trees[0].log_prob)

    def merit(value: Value) -> tuple[bool, bool, float]:
        return value is not None, (value or 0) >= 0 or negative, mass[value]

    return trees[values.index(max(values, key=merit))]


def confidence_in(chosen: Decoded, trees: list[Decoded], values: list[Value]) -> float:
    """The probability of all trees that have the chosen one's value."""
    value = values[trees.index(chosen)]
    alike = (tree for tree, other in zip(trees, values, strict=True) if other == value)
    return min(sum(math.exp(tree.log_prob) for tree in alike), 1.0)


def groups_of(problem: Data) -> list[int]:
    """Return the problem's group by number of operators (-1 if unreadable), and its type."""
    operators = sum(token in OPERATORS for token in problem.template)
    length = min(max(operators, 1), len(_LENGTHS)) - 1
    return [length if problem.template else -1, type_of(problem.text)]


def summarise(outputs: Outputs) -> dict[str, float]:
    def accuracies(prefix: str, chosen: Any) -> dict[str, float]:
        return {f"{prefix}{k}_accuracy": share(outputs[k][chosen]) for k in ("answer", "equation")}

    scores = accuracies("", slice(None)) | {
        k: share(outputs[k]) for k in ("invalid", "expressible")
    }
    for column, (title, names) in enumerate(
        [("operators", _LENGTHS), ("type", (*problem_types(),))]
    ):
        for group, name in enumerate(names):
            if (chosen := outputs["groups"][:, column] == group).any():
                scores |= accuracies(f"{title}.{name}.", chosen)
                scores[f"{title}.{name}.share"] = share(chosen)
    for low, high in pairwise(_CONFIDENCES):
        percent = (100 * outputs["confidence"]).clamp(max=99.9) if "confidence" in outputs else None
        if percent is not None and (chosen := (percent >= low) & (percent < high)).any():
            scores[f"confidence.{low}_to_{high}.answer_accuracy"] = share(outputs["answer"][chosen])
            scores[f"confidence.{low}_to_{high}.share"] = share(chosen)
    return scores
