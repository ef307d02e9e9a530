"""From the scores of single test examples to means, intervals and groups."""

from collections.abc import Mapping, Sequence
from math import inf
from statistics import fmean, median, stdev, variance
from typing import Any

import numpy as np
import torch
from scipy.stats import t as student
from torch import Tensor
from torch_geometric.data import Data

from gtree.graph import Schedule
from gtree.tasks import Task
from gtree.tasks.base import Measure
from gtree.training.comparison.models import kind_of

Runs = Mapping[str, Sequence[Mapping[str, Any]]]
"""For each model, a record for each seed."""

_RESAMPLES, _AT_ONCE = 2000, 50
_GROUPS, _FINE_GROUPS, _FEWEST = 4, 14, 30


def join_folds(folds: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return one run's record from those of its folds: their test examples, one after another."""
    if len(folds) == 1:
        return folds[0]
    joined = dict(folds[0])
    joined |= {k: fmean(fold[k] for fold in folds) for k in ("dev", "epoch_seconds")}
    for key in joined.keys() & {"rows", "answers", "right"}:
        joined[key] = [row for fold in folds for row in fold[key]]
    if len(set(map(len, joined["rows"]))) > 1:
        raise ValueError(
            "Some folds lack a rare label, so macro-F1 differs. Select another metric."
        )
    for key in joined.keys() & {"f1_by_class", "tree_f1"}:
        each = [fold[key] or {} for fold in folds]
        names = dict.fromkeys(name for scores in each for name in scores)
        joined[key] = {name: fmean(s[name] for s in each if name in s) for name in names}
    if "always" in joined:
        means = {k: fmean(fold["always"][k] for fold in folds) for k in ("accuracy", "macro_f1")}
        joined["always"] = joined["always"] | means
    return joined


def summarize(
    task: type[Task] | Measure,
    runs: Runs,
    trees: Sequence[Data],
    layer: str,
    *,
    sign: int = 1,
    training: Sequence[Data] = (),
) -> dict[str, Any]:
    """Return each model's mean scores, and its gain over the best baseline with an interval.

    Args:
        task: Gives the metric, by its ``weighted_score``.
        runs: For each model, the record of each seed.
        trees: The test examples.
        layer: The tree layer that ran on the control trees.
        sign: -1 if a lower metric is better. A positive gain is always an improvement.
        training: The training examples, whose largest length and depth are reported.
    """
    rows = {
        name: torch.tensor([r["rows"] for r in values]).double() for name, values in runs.items()
    }
    most = _FINE_GROUPS if "notation" in trees[0] else _GROUPS
    groups = {key: _groups(sizes, most) for key, sizes in _sizes(trees).items()}
    models: dict[str, dict[str, Any]] = {}
    for name, values in runs.items():
        tests = _scores(task, rows[name], torch.ones(1, len(trees)))[:, 0].tolist()
        models[name] = {key: values[0][key] for key in ("hidden", "parameters")} | {
            "kind": values[0].get("kind") or kind_of(name),
            "dev": fmean(run["dev"] for run in values),
            "test": fmean(tests),
            "spread": stdev(tests) if len(tests) > 1 else None,
            "by_seed": tests,
            "epoch_seconds": median(run["epoch_seconds"] for run in values),
        }
        if all(run.get("tree_f1") for run in values):
            each = [run["tree_f1"] for run in values]
            models[name]["tree_f1"] = {k: fmean(f1[k] for f1 in each) for k in each[0]}
        if all("f1_by_class" in run for run in values):
            each = [run["f1_by_class"] for run in values]
            models[name]["by_class"] = {k: fmean(f1.get(k, 0) for f1 in each) for k in each[0]}
        for key, (_, members) in groups.items():
            models[name][f"by_{key}"] = _scores(task, rows[name], members).mean(0).tolist()

    def best(kind: str) -> Any:
        names = (name for name in models if models[name]["kind"] == kind)
        return max(names, key=lambda name: sign * models[name]["dev"], default=None)

    def difference(name: str, other: str) -> dict[str, Any]:
        gain, seeds = (
            sign * (models[name]["test"] - models[other]["test"]),
            (models[n]["by_seed"] for n in (name, other)),
        )
        reach = 0.0 if name == other else margin(samples[name] - samples[other], *seeds)
        return {"gain": gain, "interval": [gain - reach, gain + reach]}

    samples, baseline, control = bootstrap(task, rows), best("no tree"), best("control")
    against = None
    if control is not None and layer in models:
        against = {"layer": layer, "name": control, **difference(layer, control)}
    return {
        "baseline": baseline,
        "best_tree": best("tree"),
        "control": against,
        "models": {name: model | difference(name, baseline) for name, model in models.items()},
        "groups": {key: names for key, (names, _) in groups.items()},
        "largest_in_training": {
            key: max(values, default=None) for key, values in _sizes(training).items()
        },
    }


def bootstrap(task: type[Task] | Measure, rows: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return each model's mean score on resamples of the examples. All get the same resamples.

    ``rows`` has ``[seeds, examples, 2]`` for each model.
    """
    draw, count = np.random.default_rng(0), next(iter(rows.values())).size(1)
    scores: dict[str, list[Tensor]] = {name: [] for name in rows}
    for _ in range(_RESAMPLES // _AT_ONCE):
        weights = torch.from_numpy(draw.multinomial(count, np.full(count, 1 / count), _AT_ONCE))
        for name, of_model in rows.items():
            scores[name].append(_scores(task, of_model, weights).mean(0))
    return {name: torch.cat(parts) for name, parts in scores.items()}


def margin(resampled: Tensor, *by_seed: Sequence[float]) -> float:
    """Half the 95% interval of a difference, from its resamples and each side's seeds.

    The seeds add their variance by Welch's rule. Resampling so few would understate it.
    """
    parts = [
        (variance(scores) / len(scores), len(scores) - 1) for scores in by_seed if len(scores) > 1
    ]
    total = float(resampled.var()) + sum(part for part, _ in parts)
    doubt = sum(part**2 / freedom for part, freedom in parts)
    return float(student.ppf(0.975, total**2 / doubt if doubt else inf)) * total**0.5


def _scores(task: type[Task] | Measure, rows: Tensor, weights: Tensor) -> Tensor:
    return torch.stack([task.weighted_score(of_seed, weights.double()) for of_seed in rows])


def _sizes(trees: Sequence[Data]) -> dict[str, list[int]]:
    """Each example's words and levels. Of two formulas, the larger counts."""
    lengths, depths = [], []
    for data in trees:
        is_pair = "notation" in data and "side" in data
        cut = int((data.side == 0).sum()) if is_pair else 0
        lengths.append(max(sum(map(bool, side)) for side in (data.words[:cut], data.words[cut:])))
        depths.append(Schedule(data.edge_index, data.num_nodes).num_levels)
    return {"length": lengths, "depth": depths}


def _groups(sizes: list[int], most: int) -> tuple[list[dict[str, Any]], Tensor]:
    """Ranges of sizes, and who is in which.

    Up to four have about as many examples each. More than four reach evenly to the large sizes.
    """
    values = np.array(sizes)
    tops = np.unique(np.quantile(values, np.arange(1, _GROUPS + 1) / _GROUPS, method="lower"))
    if most > _GROUPS and len(values) >= most * _FEWEST:
        last = np.sort(values)[-_FEWEST * 3]
        tops = np.unique([*np.linspace(values.min(), last, most).round()[1:-1], values.max()])
    members = tops.searchsorted(values) == np.arange(len(tops))[:, None]
    members = members[members.any(1)]
    described = [
        {
            "name": "-".join(map(str, sorted({values[is_member].min(), values[is_member].max()}))),
            "examples": int(is_member.sum()),
            "mean": float(values[is_member].mean()),
        }
        for is_member in members
    ]
    return described, torch.from_numpy(members)
