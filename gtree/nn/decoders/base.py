"""What the decoders share: their input, attention, and one beam search."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

State = dict[str, Tensor]
"""What a decoder keeps between steps: tensors with a row for each hypothesis, or partial tree."""

MAX_SIZE = 1_000
"""The largest ``max_size`` that a search accepts."""


class Context(NamedTuple):
    """The input of a :class:`Decoder`: B encoded texts of up to L tokens.

    A decoder writes two kinds of symbol. Its *fixed* symbols, such as operators, are the same for
    every text. A text's *own* symbols are leaves that only that text has, such as the numbers in a
    word problem. Symbols are numbered with the fixed ones first.

    Attributes:
        states: ``[B, L, d]``, the vector of each token.
        mask: ``[B, L]``, true at tokens and false at padding. Each text needs at least one token.
        summary: ``[B, d]``, one vector for each whole text.
        own: ``[B, M, d]``, the vectors of each text's own symbols, if there are any.
        allowed: ``[B, symbols]``, true for the symbols that each text may use. By default, all.
    """

    states: Tensor
    mask: Tensor
    summary: Tensor
    own: Tensor | None = None
    allowed: Tensor | None = None


class Decoded(NamedTuple):
    """One tree that :meth:`Decoder.search` found.

    Attributes:
        symbols: The symbols of the tree in prefix order, each node before its children.
        log_prob: The log probability of the tree.
    """

    symbols: list[int]
    log_prob: float


class Decoder(torch.nn.Module):
    """The base class of decoders, which generate a tree from a :class:`Context`.

    Train one with :meth:`loss`, and predict with :meth:`search`. Both write a tree as its symbols
    in prefix order, each node before its children. That is unambiguous, since each symbol has a
    fixed number of children, its *arity*.

    Args:
        channels: The size of the context's vectors, and of the decoder's state.
        arities: The arity of each fixed symbol, such as 2 for an operator and 0 for a constant.
        dropout: Dropout on the embeddings, and on the input of the output layer.
    """

    def __init__(self, channels: int, arities: Sequence[int], dropout: float) -> None:
        super().__init__()
        if channels < 2 or not arities or min(arities) < 0:
            raise ValueError(
                "A decoder needs 2 or more channels, and an arity of 0 or more for each symbol."
            )
        self.channels, self.arities = channels, list(arities)
        self.drop = torch.nn.Dropout(dropout)
        self.query = torch.nn.Linear(channels, channels, bias=False)

    def loss(self, context: Context, targets: Tensor, alike: Tensor | None = None) -> Tensor:
        """Return the negative log probability of each target tree, ``[B]``.

        Args:
            context: The encoded texts.
            targets: ``[B, T]``, each row a tree in prefix order, padded with -1.
            alike: ``[B, symbols]``, a group id for each symbol. Any symbol in the same group as the
                target also counts as right, such as a number that the text has twice.
        """
        inputs, arity, is_symbol = self._inputs(context), self.arity(context), targets >= 0
        if targets.dim() != 2 or len(targets) != len(context.states) or targets.max() >= len(arity):
            raise ValueError(f"targets needs a row for each input, of symbols below {len(arity)}.")
        open_places = 1 + pad(torch.where(is_symbol, arity[targets] - 1, 0).cumsum(1), (1, 0))
        if not torch.equal(open_places > 0, pad(is_symbol, (0, 1))):
            raise ValueError("Each row of targets must be one whole tree in prefix order, then -1.")
        if alike is None:
            alike = torch.arange(len(arity), device=targets.device).expand(len(targets), -1)
        sizes, order = is_symbol.sum(1).sort(descending=True, stable=True)
        inputs = {key: value.index_select(0, order) for key, value in inputs.items()}
        losses = self.sorted_loss(inputs, arity, targets[order, : int(sizes[0])], alike[order])
        return losses[order.argsort()]

    @torch.no_grad()
    def search(self, context: Context, beam: int = 1, max_size: int = 31) -> list[list[Decoded]]:
        """Return the most probable trees for each text, the best first, by beam search.

        Every tree is complete, and uses only the symbols that ``context.allowed`` permits.

        Args:
            context: The encoded texts.
            beam: The width of the beam, and the most trees returned for a text. 1 is greedy.
            max_size: The most nodes in a tree.
        """
        if beam < 1 or not 1 <= max_size <= MAX_SIZE:
            raise ValueError(f"Give a beam of at least 1, and a max_size from 1 to {MAX_SIZE:,}.")
        count, arity, device = len(context.states), self.arity(context), context.states.device
        trees: list[list[Decoded]] = [[] for _ in range(count)]
        state = self.begin(self._inputs(context), max_size)
        # Each hypothesis has the text that it belongs to (source) and a place in that text's beam.
        source = torch.arange(count, device=device)
        place, score = torch.zeros_like(source), torch.zeros(count, device=device)
        steps, room = source.new_zeros(count, 0), torch.full_like(source, beam)
        while len(source):
            log_probs, fits = self.propose(state, arity, steps.size(1), max_size)
            # Finite scores, so that a tree is found even with broken weights.
            log_probs = log_probs.float().nan_to_num(-1e30, neginf=-1e30)
            totals = (score.unsqueeze(1) + log_probs).masked_fill(~fits, -torch.inf)
            table = totals.new_full((count, beam, totals.size(1)), -torch.inf)
            rows = source.new_zeros(count, beam)
            table[source, place] = totals
            rows[source, place] = torch.arange(len(source), device=device)
            best, chosen = table.flatten(1).topk(beam)
            kept = best.isfinite() & (torch.arange(beam, device=device) < room.unsqueeze(1))
            source, place = kept.nonzero().unbind(1)
            row, step = rows[source, chosen[kept] // totals.size(1)], chosen[kept] % totals.size(1)
            score, steps = best[kept], torch.cat([steps[row], step.unsqueeze(1)], 1)

            done = self.ends(state, arity, row, step)
            finished = (t[done].tolist() for t in (source, steps, score))
            for text, choices, log_prob in zip(*finished, strict=True):
                trees[text].append(Decoded(self.as_prefix(choices), log_prob))
            room -= torch.bincount(source[done], minlength=count)
            source, place, score, steps, row = (
                t[~done] for t in (source, place, score, steps, row)
            )
            state = {key: value.index_select(0, row) for key, value in state.items()}
            if len(source):
                self.advance(state, arity, steps)
        return [sorted(of_text, key=lambda tree: -tree.log_prob) for of_text in trees]

    def arity(self, context: Context) -> Tensor:
        """Return the arity of every symbol: the fixed symbols, and then 0 for each own symbol."""
        own = 0 if context.own is None else context.own.size(1)
        return torch.tensor(self.arities + [0] * own, device=context.states.device)

    def attend(self, h: Tensor, state: State) -> Tensor:
        """Return the mean of each text's token vectors, weighted by their attention from ``h``."""
        scores = (state["states"] @ self.query(h).unsqueeze(2)).squeeze(2)
        weights = scores.masked_fill(~state["mask"], -torch.inf).softmax(1)
        return (weights.unsqueeze(1) @ state["states"]).squeeze(1)

    def sorted_loss(self, inputs: State, arity: Tensor, targets: Tensor, alike: Tensor) -> Tensor:
        """For subclasses: compute :meth:`loss` for a batch sorted with the longest tree first.

        At any step, the trees that are still unfinished are then the first rows.
        """
        raise NotImplementedError

    def begin(self, inputs: State, size: int) -> State:
        """For subclasses: return the initial state, for trees of up to ``size`` nodes."""
        raise NotImplementedError

    def propose(self, state: State, arity: Tensor, step: int, size: int) -> tuple[Tensor, Tensor]:
        """For subclasses: score the choices for the next step of each hypothesis.

        Returns two ``[hypotheses, choices]`` tensors: the log probability of each choice, and
        whether the tree can still be completed within ``size`` nodes after that choice.
        """
        raise NotImplementedError

    def ends(self, state: State, arity: Tensor, row: Tensor, step: Tensor) -> Tensor:
        """For subclasses: whether the choice ``step[i]`` completes the hypothesis ``row[i]``."""
        raise NotImplementedError

    def advance(self, state: State, arity: Tensor, steps: Tensor) -> None:
        """For subclasses: update ``state`` with the choices in the last column of ``steps``."""
        raise NotImplementedError

    def as_prefix(self, steps: list[int]) -> list[int]:
        """For subclasses: turn a finished hypothesis's choices into symbols in prefix order."""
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
    """Return the negative log probability of each row of ``targets``, which are padded with -1.

    ``log_probs`` is ``[B, T, symbols]``, and ``alike`` is as for :meth:`Decoder.loss`.
    """
    right = alike.unsqueeze(1) == alike.gather(1, targets.clamp(min=0)).unsqueeze(2)
    counted = right | (targets < 0).unsqueeze(2)
    return (
        -log_probs.masked_fill(~counted, -torch.inf).logsumexp(2).masked_fill(targets < 0, 0).sum(1)
    )
