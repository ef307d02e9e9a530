"""Up the tree and down, several times over."""

from typing import Any

from torch import Tensor
from torch.nn import Linear

from gtree.nn.bidirectional import Bidirectional
from gtree.nn.tree_conv import TreeConv


class Rounds(Bidirectional):
    """Repeats a sweep up and a sweep down, with the same weights in every round.

    ::

        h_up   = up(x + W h)        in the first round, up(x)
        h_down = down(h_up)
        h      = [h_up; h_down]

    From the second round on, a node's children know what lies above them. So on a DAG a node can
    learn that two of its children have a common source, as in DeepGate (Li et al. 2022).

    Args:
        up: A layer that runs from the leaves up. Its ``in_channels`` cannot be -1.
        down: A layer with ``flow="target_to_source"``, which reads the output of ``up``. By
            default, a Child-Sum Tree-LSTM.
        rounds: The number of rounds. One round is :class:`Bidirectional`.

    Shapes:
        The inputs of ``up`` -> ``h [N, up.out_channels + down.out_channels]``.

    Example::

        up, down = gtree.nn.TreeGRU(8, 16), gtree.nn.TreeGRU(16, 16, flow="target_to_source")
        x, edge_index = torch.randn(3, 8), torch.tensor([[0, 1], [2, 2]])
        print(gtree.nn.Rounds(up, down, rounds=3)(x, edge_index).shape)  # torch.Size([3, 32])
    """

    def __init__(self, up: TreeConv, down: TreeConv | None = None, rounds: int = 3) -> None:
        super().__init__(up, down)
        if rounds < 1 or up.in_channels < 1:
            raise ValueError(
                "Rounds needs at least 1 round, and a first layer whose in_channels is given; got "
                f"{rounds} and {up.in_channels}."
            )
        self.rounds, self.W = rounds, Linear(self.out_channels, up.in_channels, bias=False)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.W.reset_parameters()

    def _sweeps(self, x: Tensor, *graph: Any, **kwargs: Any) -> Tensor:
        h = super()._sweeps(x, *graph, **kwargs)
        for _ in range(self.rounds - 1):
            h = super()._sweeps(x + self.W(h), *graph, **kwargs)
        return h
