"""The layer that writes tokens into heaps."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad
from torch_geometric.nn import Linear, MessagePassing
from torch_geometric.nn.inits import reset
from torch_geometric.utils import scatter

from gtree.nn.heap.addresses import count_slots
from gtree.nn.heap.kernels import ContentKernel
from gtree.nn.heap.memory import Heap


class WrittenHeap(Heap):
    """A :class:`Heap` as :class:`TreeHeap` wrote it.

    Attributes:
        writes: ``[N, S]``, P(s | p): the probability that token p writes itself to slot s.
    """

    def __init__(
        self, vectors: Tensor, log_tokens: Tensor, log_empty: Tensor, batch: Tensor, writes: Tensor
    ) -> None:
        super().__init__(vectors, -log_empty.expm1(), log_tokens.exp(), batch)
        self.writes, self._logs = writes, (log_tokens, log_empty)

    def log_prob(self, token: Tensor) -> Tensor:
        """The log probability that each slot holds ``token [B, S]``; -1 stands for empty."""
        log_tokens, log_empty = self._logs
        self._check_targets(token)
        if ((token < -1) | (token >= len(self.batch))).any():
            raise ValueError(f"A token is -1 or a row of x, from 0 to {len(self.batch) - 1}.")
        found = pad(log_tokens, (0, 0, 1, 0)).gather(0, token + 1)
        heap = torch.arange(len(self), device=token.device).unsqueeze(1)
        foreign = pad(self.batch, (1, 0))[token + 1] != heap
        return torch.where(token < 0, log_empty, found.masked_fill(foreign, -torch.inf))

    def mass(self, word_id: Tensor, word: Tensor) -> Tensor:
        """M[s, v] = sum_p P(s | p) [token_p = v], at one v for each slot: ``word [B, S]``.

        ``word_id [N]`` gives each token's word. The whole of M is never built.
        """
        self._check_targets(word)
        same = word_id.unsqueeze(1) == word[self.batch]
        return scatter(self.writes * same, self.batch, 0, len(self))

    def _check_targets(self, targets: Tensor) -> None:
        if targets.shape != self.filled.shape or targets.dtype != torch.long:
            raise ValueError(
                f"Give a torch.long for each slot of each heap, {list(self.filled.shape)}; "
                f"got {targets.dtype} of shape {list(targets.shape)}."
            )


class TreeHeap(MessagePassing):
    """Writes each graph's tokens into a heap of slots, after houming818's TreeHeap.

    ::

        P(s | p)     = softmax_s(A kernel(x)_p)      token p chooses a slot, or none
        P(s holds p) ~ P(s | p) / (1 - P(s | p))     beside 1 for an empty slot
        vector_s     = sum_p P(s holds p) V x_p

    The second line is the first one, given that no two tokens write to slot s. Tokens are copied
    by address, so a slot can hold a word that training never saw. Time and memory follow tokens
    times slots times ``out_channels``.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of a slot's vector. By default there is no V, and slots hold x itself.
        depth: Steps from the root to the lowest slots: 1 gives 3 slots, 2 gives 7.
        kernel: A write kernel. By default a :class:`ContentKernel` of size 64.
        discard: A token may choose no slot. In the original each has to choose one.
        exclusive: Slots compete for a token. Without that, each slot is a pointer of its own.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]``, ``batch [N]`` -> :class:`WrittenHeap`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int | None = None,
        *,
        depth: int = 1,
        kernel: torch.nn.Module | None = None,
        discard: bool = True,
        exclusive: bool = True,
    ) -> None:
        super().__init__(aggr="sum", node_dim=0)
        self.explain = False  # An explainer's edge mask is for the graph, not for these edges.
        self.in_channels, self.out_channels = in_channels, out_channels or in_channels
        self.depth, self.num_slots = depth, count_slots(depth)
        if not discard and not (exclusive and depth):
            raise ValueError("Without discard, tokens need several exclusive slots to choose from.")
        self.discard, self.exclusive = discard, exclusive
        chosen: Any = ContentKernel(in_channels, 64) if kernel is None else kernel
        self.kernel = chosen
        self.address = torch.nn.Linear(chosen.out_channels, self.num_slots, bias=False)
        same = out_channels is None
        self.value = torch.nn.Identity() if same else Linear(in_channels, out_channels, bias=False)
        torch.nn.init.normal_(self.address.weight, std=0.01)

    def reset_parameters(self) -> None:
        reset(self.kernel)
        reset(self.value)
        torch.nn.init.normal_(self.address.weight, std=0.01)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | None = None,
        batch: Tensor | None = None,
        size: int | None = None,
        **kwargs: Any,
    ) -> WrittenHeap:
        """Return a heap for each graph.

        Args:
            x: One input for each token.
            edge_index: Child -> parent, for a kernel that reads the tree.
            batch: The graph of each token; ``None`` for a single graph.
            size: The number of graphs, if the last ones may be empty.
            **kwargs: For the kernel, such as ``schedule``.
        """
        if x.dim() != 2 or self.in_channels not in (-1, x.size(1)) or not x.is_floating_point():
            raise ValueError(
                f"{self} needs floating-point x of shape [num_nodes, {self.in_channels}], "
                f"got {x.dtype} of shape {list(x.shape)}."
            )
        if batch is None:
            batch, size = x.new_zeros(len(x), dtype=torch.long), 1
        elif batch.shape != x.shape[:1]:
            raise ValueError(f"batch needs shape [{len(x)}], got {list(batch.shape)}.")
        elif size is None:
            size = int(batch.max()) + 1 if len(batch) else 0
        return self.write(x, self.kernel(x, edge_index, batch, **kwargs), batch, size)

    def write(self, x: Tensor, features: Tensor, batch: Tensor, size: int) -> WrittenHeap:
        """The rest of a call, for a model that has other uses for the kernel's ``features``."""
        logits = self.address(features)
        odds = self._log_odds(logits.to(torch.promote_types(logits.dtype, torch.float32)))
        top = scatter(odds.detach(), batch, 0, size, "max").clamp(min=0)
        shifted = odds - top[batch]
        log_total = (scatter(shifted.exp(), batch, 0, size) + (-top).exp()).log()
        log_tokens, log_empty = shifted - log_total[batch], -top - log_total

        edge_index = torch.stack([torch.arange(len(x), device=x.device), batch])
        values = self.value(x)
        weight = log_tokens.exp().to(values.dtype)
        vectors = self.propagate(edge_index, x=(values, None), weight=weight, size=(len(x), size))
        return WrittenHeap(vectors, log_tokens, log_empty, batch, odds.sigmoid())

    def message(self, x_j: Tensor, weight: Tensor) -> Tensor:
        return weight.unsqueeze(2) * x_j.unsqueeze(1)

    def _log_odds(self, logits: Tensor) -> Tensor:
        """log P / (1 - P), also where P rounds to 1."""
        if not self.exclusive:
            return logits
        logits = pad(logits, (0, int(self.discard)))
        first = logits.argmax(1, keepdim=True)
        top, others = logits.gather(1, first), logits.scatter(1, first, -torch.inf)
        lead = top - others.logsumexp(1, keepdim=True)
        log_others = others - top + logsigmoid(lead)
        return (log_others - (-log_others.exp()).log1p()).scatter(1, first, lead)[
            :, : self.num_slots
        ]

    def __repr__(self) -> str:
        return f"TreeHeap({self.in_channels}, {self.out_channels}, depth={self.depth})"
