"""A batch of node sets, as every relational readout takes it."""

import torch
from torch import Tensor


class SetReadout(torch.nn.Module):
    """The base of readouts that turn each graph's node features and coordinates into one row."""

    def __init__(
        self, in_channels: int, out_channels: int, coordinates: int, num_nodes: int | None = None
    ) -> None:
        super().__init__()
        if in_channels < 1 or out_channels < 1 or coordinates < 0 or num_nodes == 0:
            raise ValueError(f"The sizes of {type(self).__name__} must be positive.")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.coordinates, self.num_nodes = coordinates, num_nodes
        self.width = in_channels + coordinates

    def reset_parameters(self) -> None:
        for module in self.modules():
            if isinstance(module, torch.nn.Linear):
                module.reset_parameters()

    def forward(
        self,
        x: Tensor,
        pos: Tensor | None = None,
        batch: Tensor | None = None,
        size: int | None = None,
    ) -> Tensor:
        """Return ``[graphs, out_channels]``.

        Args:
            x: ``[N, in_channels]``, the features of each node.
            pos: ``[N, coordinates]``, where each node lies; ``None`` with ``coordinates=0``.
            batch: ``[N]``, the graph of each node; ``None`` for a single graph.
            size: The number of graphs. Pass ``batch.num_graphs`` if the last ones may be empty.
        """
        return self._read(*self._sets(x, pos, batch, size))

    def _read(self, nodes: Tensor, batch: Tensor, size: int) -> Tensor:
        raise NotImplementedError

    def _sets(
        self, x: Tensor, pos: Tensor | None, batch: Tensor | None, size: int | None
    ) -> tuple[Tensor, Tensor, int]:
        """Check the arguments, fill in defaults, and return ``([x, pos], batch, size)``."""
        name = type(self).__name__
        if x.dim() != 2 or x.size(1) != self.in_channels:
            raise ValueError(f"{name} needs x as [N, {self.in_channels}], got {list(x.shape)}.")
        if pos is None and not self.coordinates:
            pos = x[:, :0]
        if pos is None or pos.shape != (len(x), self.coordinates):
            raise ValueError(
                f"{name} needs pos as [{len(x)}, {self.coordinates}], got "
                f"{None if pos is None else list(pos.shape)}. Call it with (x, pos, batch). "
                "AddCoordinates gives a tree its pos, and with coordinates=0 none is needed."
            )
        if batch is None:
            batch, size = x.new_zeros(len(x), dtype=torch.long), 1
        elif batch.shape != (len(x),):
            raise ValueError(f"{name} needs batch as [{len(x)}], got {list(batch.shape)}.")
        elif size is None:
            size = int(batch.max()) + 1 if len(batch) else 0
        return torch.cat([x, pos.to(x.dtype)], dim=1), batch, size

    def _grids(self, nodes: Tensor, batch: Tensor, size: int) -> Tensor:
        """``[graphs, num_nodes, width]``"""
        count = self.num_nodes or 0
        if not is_regular(batch, size, count):
            raise ValueError(
                f"This {type(self).__name__} was built for graphs of exactly {count} nodes, one "
                f"graph after another; got {len(nodes)} nodes in {size} graphs."
            )
        return nodes.view(size, count, self.width)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}"


def is_regular(batch: Tensor, size: int, count: int) -> bool:
    """Whether the graphs follow one another with ``count`` nodes each."""
    graphs = torch.arange(size, device=batch.device).unsqueeze(1)
    return len(batch) == size * count and bool((batch.reshape(size, count) == graphs).all())
