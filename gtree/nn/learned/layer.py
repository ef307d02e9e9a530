"""The readout that learns a binary tree over each sequence."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import gelu
from torch_geometric.data import Data

from gtree.graph import Schedule, make_graph
from gtree.graph.levels import Ints
from gtree.graph.transfer import to_device, to_host
from gtree.nn.cells.gated_recursive_net import GatedRecursiveNet
from gtree.nn.learned.search import Beams, search
from gtree.nn.learned.subtrees import Subtrees
from gtree.nn.tree_conv import TreeConv
from gtree.support.limits import MAX_CANDIDATES, MAX_LEARNED_TOKENS


class LearnedTree(torch.nn.Module):
    """Reads each sequence through binary trees that it learns from the task's loss alone.

    This is the efficient beam tree of Ray Chowdhury and Caragea (2023). It scores each pair of
    neighbours, joins a good one with the cell, and repeats until one node is left::

        s_j = w . gelu(A [h_j[:k] ; h_j+1[:k]] + a)

    A beam keeps the best few histories, each scored by the sum of its log softmax(s). The output
    is the mean of their roots, weighted by the softmax of those scores. In training, histories are
    ranked with Gumbel noise. The weighting is the scorer's only gradient, so training needs a beam
    of two or more.

    The search runs without gradients, and computes each distinct subtree once. The surviving trees
    then go through the cell's fused sweep as one DAG. On a GPU, each step of the search waits for
    its scores. The scorer has no second derivative.

    Args:
        in_channels: Size of x.
        out_channels: Size of the output.
        beam: How many histories are kept.
        cell: A :class:`TreeConv` of these sizes with an ``arity`` of 2. Its x is zero at inner
            nodes. By default a :class:`GatedRecursiveNet`.
        scorer_channels: k, how much of each state the scorer reads. By default half, up to 64.

    Shapes:
        ``x [N, in_channels]`` in the order of the tokens, ``batch [N]``
        -> ``[graphs, out_channels]``. A graph without tokens gets zeros.

    Example::

        layer = gtree.nn.LearnedTree(8, 16)
        x, batch = torch.randn(7, 8), torch.tensor([0, 0, 0, 1, 1, 1, 1])
        print(layer(x, batch).shape)  # torch.Size([2, 16])
        print([tree.num_nodes for tree in layer.best_trees(x, batch)])  # [5, 7]
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        beam: int = 5,
        *,
        cell: TreeConv | None = None,
        scorer_channels: int | None = None,
    ) -> None:
        super().__init__()
        cell = GatedRecursiveNet(in_channels, out_channels) if cell is None else cell
        k = min(64, (out_channels + 1) // 2) if scorer_channels is None else scorer_channels
        if not 1 <= beam <= MAX_CANDIDATES:
            raise ValueError(f"beam must be from 1 to {MAX_CANDIDATES:,}, got {beam}.")
        if not 1 <= k <= out_channels:
            raise ValueError(f"scorer_channels must be from 1 to {out_channels}, got {k}.")
        if (
            not isinstance(cell, TreeConv)
            or getattr(cell, "arity", None) != 2
            or cell.flow != "source_to_target"
            or cell.in_channels not in (-1, in_channels)
            or cell.out_channels != out_channels
        ):
            raise ValueError(
                f"cell must be a TreeConv({in_channels}, {out_channels}) with an arity of 2 that "
                f"runs from the leaves up, such as NaryTreeLSTM; got {cell}."
            )
        self.in_channels, self.out_channels, self.beam = in_channels, out_channels, beam
        self.cell, self.A, self.w = cell, torch.nn.Linear(2 * k, k), torch.nn.Linear(k, 1, False)

    def reset_parameters(self) -> None:
        for module in (self.cell, self.A, self.w):
            module.reset_parameters()

    def score_pairs(self, left: Tensor, right: Tensor) -> Tensor:
        """Return s for each pair of states."""
        k = self.A.out_features
        return self.w(gelu(self.A(torch.cat([left[:, :k], right[:, :k]], dim=1)))).squeeze(1)

    @torch.compiler.disable  # The steps depend on the data.
    def forward(self, x: Tensor, batch: Tensor | None = None, size: int | None = None) -> Tensor:
        """Return a row for each graph. ``size`` is the number of graphs, if it is known."""
        tokens, graphs, lengths, size = self._longest_first(x, batch, size)
        if not len(graphs):
            return x.new_zeros(size, self.out_channels)
        x = x.index_select(0, to_device([tokens], x.device))
        subtrees, beams = self._search(x, lengths, noisy=self.training)
        roots = self._replay(x, subtrees, beams)
        rows = roots.new_zeros(size, self.out_channels)
        return rows.index_copy(0, to_device([graphs], x.device), roots)

    def best_trees(
        self, x: Tensor, batch: Tensor | None = None, words: Sequence[str] | None = None
    ) -> list[Data]:
        """Return each graph's best tree, found without noise: its tokens, then its phrases.

        ``words`` has a string for each row of x. Without it, a token's word is its place.
        """
        if words is not None and len(words) != len(x):
            raise ValueError(f"Each of the {len(x)} rows of x needs a word, got {len(words)}.")
        tokens, graphs, lengths, size = self._longest_first(x, batch, None)
        trees = [make_graph([], []) for _ in range(size)]
        if not len(graphs):
            return trees
        x = x.index_select(0, to_device([tokens], x.device))
        subtrees, beams = self._search(x, lengths, noisy=False)
        ends = np.cumsum(lengths)
        for graph, end, length, roots in zip(graphs, ends, lengths, beams.root, strict=True):
            leaves = range(end - length, end)
            names = [str(i) if words is None else words[tokens[j]] for i, j in enumerate(leaves)]
            trees[graph] = _as_graph(subtrees, roots[0], leaves, names)
        return trees

    def _longest_first(
        self, x: Tensor, batch: Tensor | None, size: int | None
    ) -> tuple[Ints, Ints, Ints, int]:
        """Return the order of the tokens, the graphs that have any, their lengths, and ``size``."""
        if x.dim() != 2 or x.size(1) != self.in_channels:
            raise ValueError(f"x must be [tokens, {self.in_channels}], got {list(x.shape)}.")
        if batch is not None and batch.shape != (len(x),):
            raise ValueError(f"batch must be [{len(x)}], as x is; got {list(batch.shape)}.")
        owner = np.zeros(len(x), int) if batch is None else to_host(batch)
        lengths = np.bincount(owner, minlength=size or int(batch is None))
        if size is not None and len(lengths) > size:
            raise ValueError(f"batch names graph {len(lengths) - 1}, but size is {size}.")
        refuse_long(lengths.max(initial=0))
        graphs = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        return np.lexsort((owner, -lengths[owner])), graphs, lengths[graphs], len(lengths)

    @torch.no_grad()
    def _search(self, x: Tensor, lengths: Ints, *, noisy: bool) -> tuple[Subtrees, Beams]:
        subtrees = Subtrees(self.cell, self.score_pairs, x, self.beam)
        return subtrees, search(subtrees, lengths, self.beam, noisy=noisy)

    def _replay(self, x: Tensor, subtrees: Subtrees, beams: Beams) -> Tensor:
        """Compute the surviving trees again under autograd, and weigh their roots."""
        inner, (scored, score_row) = np.unique(beams.joined), np.unique(beams.pair, False, True)
        node = np.arange(len(subtrees.left))  # A subtree's number in the DAG.
        node[inner] = parents = np.arange(len(x), len(x) + len(inner))
        children = node[np.concatenate([subtrees.left[inner], subtrees.right[inner]])]
        edges = torch.from_numpy(np.stack([children, np.tile(parents, 2)]))
        rank = torch.arange(2).repeat_interleave(len(inner))
        x = torch.cat([x, x.new_zeros(len(inner), x.size(1))])
        schedule = Schedule(edges, len(x), rank)
        h = self.cell(x, edges.to(x.device), rank.to(x.device), schedule=schedule)

        def send(*parts: Ints) -> Tensor:
            return to_device(parts, x.device)

        weight_type = torch.promote_types(h.dtype, torch.float32)
        score = torch.from_numpy(beams.score).to(h.device, weight_type)
        if torch.is_grad_enabled():
            # The search knows each beam's score and its derivatives, so this adds a zero that
            # has those derivatives.
            sides = send(node[subtrees.left[scored]], node[subtrees.right[scored]])
            narrow = h[:, : self.A.out_features].index_select(0, sides)
            s = self.score_pairs(narrow[: len(scored)], narrow[len(scored) :]).to(score)
            slope = torch.from_numpy(beams.slope).to(score)
            zeros = (s - s.detach()).index_select(0, send(score_row)) * slope
            score = score.flatten().index_add(0, send(beams.owner), zeros).view_as(score)
        roots = h.index_select(0, send(node[beams.root].ravel())).view(*score.shape, -1)
        return (score.softmax(1).to(h).unsqueeze(2) * roots).sum(1)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, beam={self.beam}"


def refuse_long(length: int, place: str = "") -> None:
    """Raise for more tokens than the limit. ``place`` begins the message."""
    if length > MAX_LEARNED_TOKENS:
        raise ValueError(
            f"{place}a tree is learned over at most {MAX_LEARNED_TOKENS:,} tokens, got "
            f"{length:,}. Split the input."
        )


def _as_graph(subtrees: Subtrees, root: int, leaves: range, words: list[str]) -> Data:
    phrases, waiting = [], [root]
    while waiting:
        if (subtree := waiting.pop()) >= subtrees.num_leaves:
            phrases.append(subtree)
            waiting += [subtrees.left[subtree], subtrees.right[subtree]]
    number = {subtree: i for i, subtree in enumerate([*leaves, *reversed(phrases)])}
    edges = [
        (number[side[phrase]], number[phrase], rank)
        for phrase in reversed(phrases)
        for rank, side in enumerate((subtrees.left, subtrees.right))
    ]
    return make_graph(edges, [*words, *[""] * len(phrases)])
