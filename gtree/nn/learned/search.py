"""The beam search over merges of neighbours. It runs on the host, without gradients.

A beam is a row of subtrees, kept as the ids of its neighbouring pairs. Its score is the sum, over
its steps, of the log softmax of the chosen pair. The derivative of that sum by one pair's score is
1 if the pair was chosen, less the probability that the pair had at each step while it was on offer.
So each pair carries that running total, its *mass*, and nothing else of a step has to be kept.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from gtree.graph.levels import Ints
from gtree.nn.learned.subtrees import NOTHING, Subtrees

Floats = NDArray[np.floating]


class Beams(NamedTuple):
    """The trees that survive a search. Beam k of sequence g has the number ``g * beam + k``.

    Attributes:
        score: ``[sequences, beam]``, log probabilities. A beam that stayed empty has ``-inf``.
        root: ``[sequences, beam]``, the id of each tree among the :class:`Subtrees`.
        joined: The id of every subtree of these trees, with repeats.
        owner, pair, slope: The derivative of beam ``owner[i]``'s score by ``pair[i]``'s score.
    """

    score: Floats
    root: Ints
    joined: Ints
    owner: Ints
    pair: Ints
    slope: Floats


class _Step(NamedTuple):
    """For each beam: which beam it came from, and the chosen pair between its two neighbours."""

    source: Ints
    pairs: Ints
    mass: Floats


def gumbel(*shape: int) -> Floats:
    """Draw Gumbel noise from torch's generator for the CPU."""
    uniform = torch.rand(shape, dtype=torch.float32, device="cpu").clamp_(min=1e-20)
    return uniform.log_().neg_().log_().neg_().numpy()


def search(subtrees: Subtrees, lengths: Ints, beam: int, *, noisy: bool) -> Beams:
    """Search sequences whose leaves are numbered end to end. The longest must come first."""
    first_leaf, columns = np.cumsum(lengths) - lengths, np.arange(lengths[0] + 1)
    leaf = np.where(columns < lengths[:, None], first_leaf[:, None] + columns, NOTHING)
    pairs = subtrees.pairs(np.roll(leaf, 1, axis=1), leaf)  # NOTHING stands at both ends.
    pairs = pairs[:, None].repeat(beam, axis=1)
    mass = np.zeros(pairs.shape, subtrees.score.dtype)
    score = np.full((len(lengths), beam), -np.inf)
    score[:, 0] = 0
    root, steps = first_leaf[:, None].repeat(beam, axis=1), []

    for merged in range(1, lengths[0]):
        active = int((lengths > merged).sum())
        pairs, mass = pairs[:active], mass[:active]
        log_p = torch.from_numpy(subtrees.score[pairs]).log_softmax(2).numpy()
        mass += np.exp(log_p)
        source, place, score[:active] = _survivors(score[:active], log_p[:, :, 1:-1], noisy)

        row = np.arange(active)[:, None] * beam + source
        pairs, mass = (each.reshape(active * beam, -1)[row] for each in (pairs, mass))
        around = place[:, :, None] + np.arange(3)
        gone = np.take_along_axis(pairs, around, axis=2)
        steps.append(_Step(source, gone, np.take_along_axis(mass, around, axis=2)))
        before, chosen, after = gone.transpose(2, 0, 1)
        subtrees.join(chosen)
        root[:active] = chosen

        is_before = columns[: pairs.shape[2] - 1] <= place[:, :, None]
        pairs, mass = (np.where(is_before, a[:, :, :-1], a[:, :, 1:]) for a in (pairs, mass))
        new = subtrees.pairs(
            np.stack([subtrees.left[before], chosen], axis=2),
            np.stack([chosen, subtrees.right[after]], axis=2),
        )
        np.put_along_axis(pairs, around[:, :, :2], new, axis=2)
        np.put_along_axis(mass, around[:, :, :2], 0, axis=2)
    return _trace_back(steps, score, root)


def _survivors(score: Floats, log_p: Floats, noisy: bool) -> tuple[Ints, Ints, Floats]:
    """Each beam proposes its best pairs. Return the beam, place and score of the best proposals."""
    sequences, beam, width = log_p.shape
    places, is_offered = _best(log_p, min(beam, width), noisy)
    gains = np.where(is_offered, np.take_along_axis(log_p, places, axis=2), -np.inf)
    proposed = (score[:, :, None] + gains).reshape(sequences, -1)
    kept, is_filled = _best(proposed, beam, noisy)
    kept = np.where(is_filled, kept, kept[:, :1])  # An empty beam shadows the first, at no cost.
    return (
        kept // places.shape[2],
        np.take_along_axis(places.reshape(sequences, -1), kept, axis=1),
        np.where(is_filled, np.take_along_axis(proposed, kept, axis=1), -np.inf),
    )


def _best(values: Floats, count: int, noisy: bool) -> tuple[Ints, NDArray[np.bool_]]:
    """Return the places of the largest values along the last axis, and which of them are finite.

    Of equal values the first wins, so a tie is settled in the same way in any batch.
    """
    keys = values + gumbel(*values.shape) if noisy else values.copy()
    keys = keys.reshape(-1, values.shape[-1])
    rows, places = np.arange(len(keys)), np.empty((len(keys), count), int)
    is_finite = np.empty(places.shape, bool)
    for rank in range(count):
        places[:, rank] = place = keys.argmax(axis=1)
        is_finite[:, rank], keys[rows, place] = keys[rows, place] > -np.inf, -np.inf
    return places.reshape(*values.shape[:-1], -1), is_finite.reshape(*values.shape[:-1], -1)


def _trace_back(steps: list[_Step], score: Floats, root: Ints) -> Beams:
    """Follow each surviving beam back through the steps, and collect the pairs that it met."""
    number = np.arange(score.size).reshape(score.shape)
    at, rows = number % score.shape[1], number // score.shape[1]
    owners, pairs, masses = [np.empty(0, int)], [np.empty((0, 3), int)], [np.empty((0, 3))]
    for step in reversed(steps):
        active = len(step.source)
        where = rows[:active], at[:active]
        owners.append(number[:active].ravel())
        pairs.append(step.pairs[where].reshape(-1, 3))
        masses.append(step.mass[where].reshape(-1, 3))
        at[:active] = step.source[where]
    pair, slope = np.concatenate(pairs), [0, 1, 0] - np.concatenate(masses)
    owner, is_pair = np.concatenate(owners).repeat(3).reshape(-1, 3), pair != NOTHING
    return Beams(score, root, pair[:, 1], owner[is_pair], pair[is_pair], slope[is_pair])
