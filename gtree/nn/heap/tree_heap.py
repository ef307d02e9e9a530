"""The layer that writes tokens into heaps."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad
from torch_geometric.nn import Linear, MessagePassing
from torch_geometric.nn.inits import reset
from torch_geometric.utils import scatter

from gtree.graph import Schedule
from gtree.nn.heap.addresses import count_slots
from gtree.nn.heap.kernels import ContentKernel
from gtree.nn.heap.memory import Heap
from gtree.nn.tree_conv import CellArgument


class WrittenHeap(Heap):
    """The :class:`Heap` that :class:`TreeHeap` returns, with methods for training the writes.

    Attributes:
        writes: ``[N, S]``, P(s | p): the probability that token p writes itself to slot s.
    """

    def __init__(
        self, vectors: Tensor, log_tokens: Tensor, log_empty: Tensor, batch: Tensor, writes: Tensor
    ) -> None:
        super().__init__(vectors, -log_empty.expm1(), log_tokens.exp(), batch)
        self.writes, self._logs = writes, (log_tokens, log_empty)

    def log_prob(self, token: Tensor) -> Tensor:
        """Return the log probability that each slot holds its target, ``[B, S]``.

        Args:
            token: ``[B, S]``, the target of each slot: a row of x, or -1 for "empty".
        """
        log_tokens, log_empty = self._logs
        self._check_targets(token)
        if ((token < -1) | (token >= len(self.batch))).any():
            raise ValueError(f"A token is -1 or a row of x, from 0 to {len(self.batch) - 1}.")
        of_target = pad(log_tokens, (0, 0, 1, 0)).gather(0, token + 1)
        heap = torch.arange(len(self), device=token.device).unsqueeze(1)
        foreign = pad(self.batch, (1, 0))[token + 1] != heap
        return torch.where(token < 0, log_empty, of_target.masked_fill(foreign, -torch.inf))

    def mass(self, word_id: Tensor, word: Tensor) -> Tensor:
        """Return the expected count of a given word among the writes to each slot, ``[B, S]``.

        For slot s, that is the sum of P(s | p) over the tokens p that have the slot's word.

        Args:
            word_id: ``[N]``, the word of each token.
            word: ``[B, S]``, the word to count at each slot.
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
    """Learns to copy the tokens of each graph into the slots of a :class:`Heap`.

    It follows houming818's TreeHeap. With a depth of 1, for example, a model can learn to put a
    sentence's verb in the root slot, and its subject and object in the two slots below. For a token
    p and a slot s::

        P(s | p)     = softmax_s(A kernel(x)_p)      token p chooses a slot, or none
        P(s holds p) ~ P(s | p) / (1 - P(s | p))     normalised over p, with weight 1 for "empty"
        vector_s     = sum_p P(s holds p) V x_p

    The second line conditions the first on no two tokens writing to slot s. A slot points at a
    token instead of predicting a word, so it can hold a word that training never saw. Time and
    memory are proportional to tokens times slots times ``out_channels``.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of a slot's vector. By default there is no V, and slots hold x itself.
        depth: Steps from the root to the lowest slots: 1 gives 3 slots, 2 gives 7.
        kernel: The *write kernel*, which computes the features by which a token chooses its slot:
            any module with ``out_channels`` that is called as ``kernel(x, edge_index, batch)``,
            such as :class:`StructureKernel`. By default a :class:`ContentKernel` of size 64.
        discard: Let a token choose no slot. In the original, each token has to choose one.
        exclusive: Make the slots compete for each token, by the softmax above. With ``False``,
            each slot picks its token independently, so one token can fill several slots.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]``, ``batch [N]`` -> :class:`WrittenHeap`.

    Example::

        tree = gtree.graph.from_heads([1, -1, 1], ["Dogs", "chase", "cats"])
        layer = gtree.nn.TreeHeap(8, depth=1, kernel=gtree.nn.StructureKernel(8, 16))
        heap = layer(torch.randn(3, 8), tree.edge_index)
        print(heap.vectors.shape)  # torch.Size([1, 3, 8])
        targets = torch.tensor([[1, 0, 2]])  # "chase" at the root, "Dogs" left, "cats" right.
        loss = -heap.log_prob(targets).mean()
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
            raise ValueError(
                "With discard=False each token must choose between slots, which needs "
                "exclusive=True and a depth of at least 1."
            )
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
        **kwargs: CellArgument | Schedule,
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
        """Write the heaps from ``features``, an output of the kernel that you already have.

        Use this in place of a call if your model needs those features elsewhere too. The other
        arguments are those of :meth:`forward`.
        """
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
        log_odds = (log_others - (-log_others.exp()).log1p()).scatter(1, first, lead)
        return log_odds[:, : self.num_slots]

    def __repr__(self) -> str:
        return f"TreeHeap({self.in_channels}, {self.out_channels}, depth={self.depth})"
