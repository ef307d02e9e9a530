"""A batch of heaps, and what can be done with them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.utils import scatter

from gtree.nn.heap.addresses import Address, count_slots, level_of, levels, slot_of


class Heap:
    """A batch of B memories, each a complete binary tree of S slots that hold one vector each.

    Slot 0 is the root, and slot i has the children 2i + 1 and 2i + 2. Operations are
    differentiable, and return new heaps instead of changing this one.

    A *hard address* is a slot number, a path from the root such as ``"RL"`` (right, then left), or
    a ``[B]`` tensor with a slot for each heap. A *soft address* is a ``[B, S]`` tensor of weights.
    An operation at a soft address gives the weighted sum of its results at all slots.

    Args:
        vectors: ``[B, S, d]``. An empty slot holds zeros.
        filled: ``[B, S]``, the probability that a slot is not empty. By default 1.
        tokens: ``[N, S]``, for each of the N tokens that were written, the probability that each
            slot of its heap holds it. Operations move these along with the slots.
        batch: ``[N]``, the heap of each token.

    Example::

        heap = gtree.nn.Heap(torch.arange(7.0).view(1, 7, 1))  # Each slot holds its own number.
        print(heap.read("RL").item())  # 5.0
        print(heap.subheap("R").vectors.flatten().tolist())  # [2.0, 5.0, 6.0]
    """

    def __init__(
        self,
        vectors: Tensor,
        filled: Tensor | None = None,
        tokens: Tensor | None = None,
        batch: Tensor | None = None,
    ) -> None:
        if vectors.dim() != 3 or vectors.size(1) != count_slots(level_of(vectors.size(1) - 1)):
            raise ValueError(
                "vectors needs shape [heaps, slots, channels] with 1, 3, 7, 15, ... slots, "
                f"got {list(vectors.shape)}."
            )
        self.vectors, self.num_slots = vectors, vectors.size(1)
        self.depth = level_of(self.num_slots - 1)
        self.filled = vectors.new_ones(vectors.shape[:2]) if filled is None else filled
        self.batch = vectors.new_zeros(0, dtype=torch.long) if batch is None else batch
        self.tokens = vectors.new_zeros(0, self.num_slots) if tokens is None else tokens
        _require("filled", self.filled, len(self), self.num_slots)
        _require("tokens", self.tokens, len(self.batch), self.num_slots)

    def __len__(self) -> int:
        return len(self.vectors)

    def best(self, *, empty: bool = True) -> tuple[Tensor, Tensor]:
        """Return the likeliest token of each slot, and its probability, both ``[B, S]``.

        A token is given as its row of ``tokens``, and -1 means that the slot is empty.

        Args:
            empty: Give -1 wherever "empty" is at least as likely as the best token. With ``False``,
                give -1 only where every token has probability 0.
        """
        top = scatter(self.tokens, self.batch, 0, len(self), "max")
        token = torch.arange(len(self.tokens), device=top.device).unsqueeze(1)
        token = token.where(self.tokens == top[self.batch], len(self.tokens))
        first = scatter(token, self.batch, 0, len(self), "min")
        wins = top > ((1 - self.filled).clamp(min=0) if empty else 0)
        return first.where(wins, -1), top.where(wins, 1 - self.filled)

    def read(self, address: Address) -> Tensor:
        """The vector at an address: ``[B, d]``."""
        return self.subheap(address, depth=0).vectors[:, 0]

    def subheap(self, address: Address, depth: int | None = None) -> "Heap":
        """Return the part of each heap that has its root at ``address``.

        Args:
            address: A hard or soft address.
            depth: The depth of the result; slots past the bottom of this heap are empty. By default
                the result ends at the bottom if ``address`` is one slot or path for all heaps, and
                otherwise has the depth of this heap.
        """
        at = self._checked(address)
        if depth is None:
            depth = self.depth - (level_of(at) if isinstance(at, int) else 0)
        count_slots(depth)
        where = self._for_each(at)
        take = _soft_subheap if where.is_floating_point() else _subheap
        return self._map(lambda values, heaps: take(values, where[heaps], depth))

    def decompose(self) -> tuple["Heap", "Heap", "Heap"]:
        """Split into three heaps: the root alone, the left subheap and the right subheap."""
        return self.subheap(0, depth=0), self.subheap("L"), self.subheap("R")

    @staticmethod
    def compose(root: "Heap | Tensor", left: "Heap | Tensor", right: "Heap | Tensor") -> "Heap":
        """Join a root and two subheaps into one heap: the inverse of :meth:`decompose`.

        A ``[B, d]`` tensor stands for heaps of one slot. The shallower side is extended by empty
        slots. The result keeps ``tokens``, unless the parts were written from different batches.
        """
        parts = [p if isinstance(p, Heap) else Heap(p.unsqueeze(1)) for p in (root, left, right)]
        size, _, channels = parts[0].vectors.shape
        _require("root", parts[0].vectors, size, 1, channels)
        for side in parts[1:]:
            _require("Each side", side.vectors, size, side.num_slots, channels)
        depth = max(part.depth for part in parts)
        count_slots(depth + 1)
        parts[1:] = (side.subheap(0, depth) for side in parts[1:])

        vectors, filled = _join(*(p.vectors for p in parts)), _join(*(p.filled for p in parts))
        known = [part.batch for part in parts if len(part.batch)]
        if not known or any(batch is not known[0] for batch in known):
            return Heap(vectors, filled)
        tokens = (pad(p.tokens, (0, 0, 0, len(known[0]) - len(p.tokens))) for p in parts)
        return Heap(vectors, filled, _join(*tokens), known[0])

    def mirror(self) -> "Heap":
        """Swap left and right at every slot."""
        return self._map(lambda values, _: torch.cat([v.flip(1) for v in levels(values)], dim=1))

    def write(self, address: Address, x: Tensor) -> "Heap":
        """Return heaps in which ``x [B, d]`` replaces the vector at ``address``."""
        _require("x", x, len(self), self.vectors.size(2))
        where = self._for_each(self._checked(address))
        if where.is_floating_point():
            vectors = self.vectors * (1 - where.unsqueeze(2)) + where.unsqueeze(2) * x.unsqueeze(1)
        else:
            where = where.unsqueeze(1) == torch.arange(self.num_slots, device=where.device)
            vectors = torch.where(where.unsqueeze(2), x.unsqueeze(1), self.vectors)
        kept = 1 - where.to(self.filled)
        filled = self.filled * kept + (1 - kept)
        return Heap(vectors, filled, self.tokens * kept[self.batch], self.batch)

    def match(self, query: "Heap", *, decay: float = 1.0) -> Tensor:
        """Score how well the subheap at each slot fits a query: ``[B, S]``, 0 for a perfect fit.

        A score is minus the squared distance between the subheap and the query.

        Args:
            query: One heap for each of these heaps, or one for all. Its empty slots fit anything.
            decay: A slot k steps below the query's root counts with the weight ``decay ** k``.
        """
        rows = 1 if len(query) == 1 else len(self)
        _require("The query", query.vectors, rows, query.num_slots, self.vectors.size(2))
        scores = torch.zeros_like(self.filled)
        pieces = zip(levels(query.vectors), levels(query.filled), strict=True)
        for steps, (wanted, weight) in enumerate(pieces):
            # In heap order, the slots that lie k steps below each address are consecutive.
            below = self.vectors[:, 2**steps - 1 :].unflatten(1, (-1, 2**steps))
            inside = ((below - wanted.unsqueeze(1)).square().sum(3) * weight.unsqueeze(1)).sum(2)
            outside = (wanted.square().sum(2) * weight).sum(1, keepdim=True)
            outside = outside.expand(len(self), self.num_slots - inside.size(1))
            scores = scores - decay**steps * torch.cat([inside, outside], dim=1)
        return scores

    def find(self, query: "Heap", *, temperature: float = 0.0, decay: float = 1.0) -> Tensor:
        """Return the address of the subheap that best fits a query.

        Args:
            query: As for :meth:`match`.
            temperature: With 0, the result is a hard address, ``[B]``. Above 0 it is a soft
                address, ``[B, S]``: the softmax of the scores divided by the temperature.
            decay: As for :meth:`match`.
        """
        if temperature < 0:
            raise ValueError(f"temperature must be at least 0, got {temperature}.")
        scores = self.match(query, decay=decay)
        return (scores / temperature).softmax(1) if temperature else scores.argmax(1)

    def graph(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the slots as the nodes of a forest: ``(x, edge_index, edge_rank)``."""
        below = torch.arange(self.num_slots - 1, device=self.vectors.device)
        first = torch.arange(len(self), device=below.device).unsqueeze(1) * self.num_slots
        edge_index = torch.stack([first + below + 1, first + below // 2]).flatten(1)
        return self.vectors.flatten(0, 1), edge_index, (below % 2).repeat(len(self))

    def summarize(self, layer: Callable[..., Tensor]) -> "Heap":
        """Run a tree layer over the slots, so that each vector stands for its whole subheap."""
        vectors = layer(*self.graph()).unflatten(0, (len(self), self.num_slots))
        return Heap(vectors, self.filled, self.tokens, self.batch)

    def _map(self, move: Callable[[Tensor, Any], Tensor]) -> "Heap":
        """Apply ``move(values [rows, S, d], the heap of each row)`` to all that a slot holds."""
        filled = move(self.filled.unsqueeze(2), slice(None)).squeeze(2)
        tokens = move(self.tokens.unsqueeze(2), self.batch).squeeze(2)
        return Heap(move(self.vectors, slice(None)), filled, tokens, self.batch)

    def _checked(self, address: Address) -> int | Tensor:
        at = slot_of(address) if isinstance(address, str) else address
        if isinstance(at, Tensor) and at.is_floating_point():
            _require("A soft address", at, len(self), self.num_slots)
            return at
        slots = at if isinstance(at, Tensor) else torch.tensor(min(at, 2**62))
        if slots.is_floating_point() or ((slots < 0) | (slots >= self.num_slots)).any():
            raise ValueError(
                f"A heap of depth {self.depth} has slots 0 to {self.num_slots - 1} and paths of up "
                f"to {self.depth} steps, got {address!r}."
            )
        if not slots.dim():
            return int(slots)
        _require("A hard address", slots, len(self))
        return slots.to(self.vectors.device, torch.long)

    def _for_each(self, at: int | Tensor) -> Tensor:
        return self.batch.new_full((len(self),), at) if isinstance(at, int) else at

    def __repr__(self) -> str:
        return f"Heap(heaps={len(self)}, depth={self.depth}, channels={self.vectors.size(2)})"


def _subheap(values: Tensor, slot: Tensor, depth: int) -> Tensor:
    widths = [2**level for level in range(depth + 1)]
    spans = [(slot[:, None] + 1) * n - 1 + torch.arange(n, device=slot.device) for n in widths]
    source = torch.cat(spans, dim=1).unsqueeze(2)
    taken = values.take_along_dim(source.clamp(max=values.size(1) - 1), dim=1)
    return taken.masked_fill(source >= values.size(1), 0)


def _soft_subheap(values: Tensor, weights: Tensor, depth: int) -> Tensor:
    pieces = []
    for width in (2**level for level in range(depth + 1)):
        below = values[:, width - 1 :].unflatten(1, (-1, width))
        pieces.append(torch.einsum("ra,rawd->rwd", weights[:, : below.size(1)].to(below), below))
    return torch.cat(pieces, dim=1)


def _join(root: Tensor, left: Tensor, right: Tensor) -> Tensor:
    pairs = zip(levels(left), levels(right), strict=True)
    return torch.cat([root, *(piece for pair in pairs for piece in pair)], dim=1)


def _require(name: str, tensor: Tensor, *shape: int) -> None:
    if tensor.shape != shape:
        raise ValueError(f"{name} needs shape {list(shape)}, got {list(tensor.shape)}.")
