"""What the decoders share: their input, attention, and one beam search."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

State = dict[str, Tensor]
"""Each tensor has a row for each hypothesis."""

MAX_SIZE = 1_000
"""Nodes of a tree that a search may be asked for."""


class Context(NamedTuple):
    """A batch of encoded texts. An input's *own* symbols are leaves, such as its numbers."""

    states: Tensor
    """``[B, L, d]``"""
    mask: Tensor
    """``[B, L]``, true at the tokens; each row needs one."""
    summary: Tensor
    """``[B, d]``"""
    own: Tensor | None = None
    """``[B, M, d]``. They are numbered after the decoder's fixed symbols."""
    allowed: Tensor | None = None
    """``[B, symbols]``: those that each input may use. By default, all."""


class Decoded(NamedTuple):
    symbols: list[int]
    """In prefix order."""
    log_prob: float


class Decoder(torch.nn.Module):
    """Trees go in and come out as their symbols in prefix order.

    Args:
        channels: The size of the context's vectors, and of the decoder's state.
        arities: The number of children of each fixed symbol.
        dropout: On the embeddings, and on what the output layer reads.
    """

    def __init__(self, channels: int, arities: Sequence[int], dropout: float) -> None:
        super().__init__()
        if channels < 2 or not arities or min(arities) < 0:
            raise ValueError(
                "A decoder needs 2 or more channels, and an arity from 0 for each symbol."
            )
        self.channels, self.arities = channels, list(arities)
        self.drop = torch.nn.Dropout(dropout)
        self.query = torch.nn.Linear(channels, channels, bias=False)

    def loss(self, context: Context, targets: Tensor, alike: Tensor | None = None) -> Tensor:
        """Each target's negative log probability, ``[B]``.

        Args:
            context: The inputs.
            targets: ``[B, T]``, each row a tree in prefix order, filled up with -1.
            alike: ``[B, symbols]``. Any symbol with the same entry as the target is right too.
        """
        inputs, arity, given = self._inputs(context), self.arity(context), targets >= 0
        if targets.dim() != 2 or len(targets) != len(context.states) or targets.max() >= len(arity):
            raise ValueError(f"targets needs a row for each input, of symbols below {len(arity)}.")
        wanted = 1 + pad(torch.where(given, arity[targets] - 1, 0).cumsum(1), (1, 0))
        if not torch.equal(wanted > 0, pad(given, (0, 1))):
            raise ValueError("Each row of targets must be one whole tree in prefix order, then -1.")
        if alike is None:
            alike = torch.arange(len(arity), device=targets.device).expand(len(targets), -1)
        sizes, order = given.sum(1).sort(descending=True, stable=True)
        inputs = {key: value.index_select(0, order) for key, value in inputs.items()}
        losses = self.sorted_loss(inputs, arity, targets[order, : int(sizes[0])], alike[order])
        return losses[order.argsort()]

    @torch.no_grad()
    def search(self, context: Context, beam: int = 1, max_size: int = 31) -> list[list[Decoded]]:
        """Each input's best trees, at most ``beam`` and the best first. A beam of 1 is greedy.

        Every one is whole, has at most ``max_size`` nodes, and uses only allowed symbols.
        """
        if beam < 1 or not 1 <= max_size <= MAX_SIZE:
            raise ValueError(f"Give a beam from 1, and a max_size from 1 to {MAX_SIZE:,}.")
        count, arity, device = len(context.states), self.arity(context), context.states.device
        found: list[list[Decoded]] = [[] for _ in range(count)]
        state, source = (
            self.begin(self._inputs(context), max_size),
            torch.arange(count, device=device),
        )
        place, score = torch.zeros_like(source), torch.zeros(count, device=device)
        steps, room = source.new_zeros(count, 0), torch.full_like(source, beam)
        while len(source):
            log_probs, fits = self.propose(state, arity, steps.size(1), max_size)
            log_probs = log_probs.float().nan_to_num(
                -1e30, neginf=-1e30
            )  # Even with broken weights.
            totals = (score.unsqueeze(1) + log_probs).masked_fill(~fits, -torch.inf)
            table = totals.new_full((count, beam, totals.size(1)), -torch.inf)
            rows = source.new_zeros(count, beam)
            table[source, place], rows[source, place] = (
                totals,
                torch.arange(len(source), device=device),
            )
            best, chosen = table.flatten(1).topk(beam)
            kept = best.isfinite() & (torch.arange(beam, device=device) < room.unsqueeze(1))
            source, place = kept.nonzero().unbind(1)
            row, step = rows[source, chosen[kept] // totals.size(1)], chosen[kept] % totals.size(1)
            score, steps = best[kept], torch.cat([steps[row], step.unsqueeze(1)], 1)

            done = self.ends(state, arity, row, step)
            for i, own, value in zip(
                *(t[done].tolist() for t in (source, steps, score)), strict=True
            ):
                found[i].append(Decoded(self.as_prefix(own), value))
            room -= torch.bincount(source[done], minlength=count)
            source, place, score, steps, row = (
                t[~done] for t in (source, place, score, steps, row)
            )
            state = {key: value.index_select(0, row) for key, value in state.items()}
            if len(source):
                self.advance(state, arity, steps)
        return [sorted(own, key=lambda tree: -tree.log_prob) for own in found]

    def arity(self, context: Context) -> Tensor:
        """Of the fixed symbols and then the own ones."""
        own = 0 if context.own is None else context.own.size(1)
        return torch.tensor(self.arities + [0] * own, device=context.states.device)

    def attend(self, h: Tensor, state: State) -> Tensor:
        scores = (state["states"] @ self.query(h).unsqueeze(2)).squeeze(2)
        weights = scores.masked_fill(~state["mask"], -torch.inf).softmax(1)
        return (weights.unsqueeze(1) @ state["states"]).squeeze(1)

    def sorted_loss(self, inputs: State, arity: Tensor, targets: Tensor, alike: Tensor) -> Tensor:
        """As :meth:`loss`, with the longest tree first, so that the unfinished are one slice."""
        raise NotImplementedError

    def begin(self, inputs: State, size: int) -> State:
        raise NotImplementedError

    def propose(self, state: State, arity: Tensor, step: int, size: int) -> tuple[Tensor, Tensor]:
        """The log probability of each next step, and whether a tree of this size can follow it."""
        raise NotImplementedError

    def ends(self, state: State, arity: Tensor, row: Tensor, step: Tensor) -> Tensor:
        """Whether these steps complete the trees of these rows."""
        raise NotImplementedError

    def advance(self, state: State, arity: Tensor, steps: Tensor) -> None:
        """Take in the last column of ``steps``."""
        raise NotImplementedError

    def as_prefix(self, steps: list[int]) -> list[int]:
        return steps

    def _inputs(self, context: Context) -> State:
        context = context._replace(mask=context.mask.bool())
        states, arity = context.states, self.arity(context)
        if states.dim() != 3 or states.size(2) != self.channels or not context.mask.any(1).all():
            raise ValueError(f"states must be [B, L, {self.channels}], with a token in each row.")
        own, allowed = context.own, None if context.allowed is None else context.allowed.bool()
        if allowed is None:
            allowed = context.mask.new_ones(len(states), len(arity))
        if allowed.shape != (len(states), len(arity)) or not allowed[:, arity == 0].any(1).all():
            raise ValueError(f"allowed must be [B, {len(arity)}], with a leaf in each row.")
        return context._asdict() | {
            "own": states[:, :0] if own is None else own,
            "allowed": allowed,
        }


def missed(log_probs: Tensor, targets: Tensor, alike: Tensor) -> Tensor:
    """``[B, T, symbols]`` -> ``[B]``: the loss of rows of targets that are filled up with -1."""
    right = alike.unsqueeze(1) == alike.gather(1, targets.clamp(min=0)).unsqueeze(2)
    counted = right | (targets < 0).unsqueeze(2)
    return (
        -log_probs.masked_fill(~counted, -torch.inf).logsumexp(2).masked_fill(targets < 0, 0).sum(1)
    )
