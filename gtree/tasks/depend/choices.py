"""A log-linear model that chooses one of a few candidates, each described by a list of features.

It fits in seconds, before the parser's training begins. It stores a hash in place of each feature,
so that a model's folder does not spell out the text that it was trained on.
"""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from zlib import crc32

import numpy as np

Weights = Mapping[str, float]
"""The weight of each feature, by its hash."""

_STEPS, _NEGLIGIBLE = 60, 0.005


def hashed(feature: str) -> str:
    return f"{crc32(feature.encode(errors='replace')):x}"


def score(weights: Weights, features: Iterable[str]) -> float:
    """Return a candidate's logit."""
    return sum(weights.get(hashed(feature), 0.0) for feature in features)


def fit(examples: Iterable[Sequence[Iterable[str]]], penalty: float) -> dict[str, float]:
    """Return the weights that make the right candidates most likely.

    Args:
        examples: For each choice, the features of each candidate. The right one comes first.
        penalty: The factor of half the squared weights in the loss, which is a sum over examples.
    """
    from scipy.optimize import minimize
    from scipy.sparse import csr_array

    ids: dict[str, int] = {}
    columns, row_ends, sizes = array("i"), array("q", [0]), list[int]()
    for candidates in examples:
        sizes.append(len(candidates))
        for features in candidates:
            columns.extend([ids.setdefault(feature, len(ids)) for feature in features])
            row_ends.append(len(columns))
    if not ids:
        return {}
    repeated = np.flatnonzero(np.bincount(columns) > 1)
    table = csr_array((np.ones(len(columns)), np.array(columns), np.array(row_ends)))[:, repeated]
    right = np.cumsum([0, *sizes[:-1]])
    # Giving frequent features smaller steps makes the search converge several times sooner.
    scale = 1 / np.sqrt(penalty + table.sum(0) / 50)

    def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        weights = scaled * scale
        logits = table @ weights
        log_p = logits - np.logaddexp.reduceat(logits, right).repeat(sizes)
        errors = np.exp(log_p)
        errors[right] -= 1
        loss = penalty * (weights @ weights) / 2 - log_p[right].sum()
        return loss, (errors @ table + penalty * weights) * scale

    start, options = np.zeros(len(repeated)), {"maxiter": _STEPS}
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    names = list(ids)
    return {
        hashed(names[column]): round(weight, 3)
        for column, weight in zip(repeated.tolist(), (best * scale).tolist(), strict=True)
        if abs(weight) > _NEGLIGIBLE
    }
