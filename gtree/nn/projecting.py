"""The base of the built-in cells whose ``prepare`` projects x."""

from typing import Any

from torch import Tensor

from gtree.graph import Schedule
from gtree.nn.tree_conv import TreeConv


class Projecting(TreeConv):
    """Has ``prepare`` in two parts, so that a fused sweep can take over the second.

    That part then skips the rows that nobody reads, such as a leaf's forget gate, and its results
    need not be stored.
    """

    def prepare(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> dict[str, Any]:
        return self._project(self._inputs(x, schedule, **kwargs), None)

    def _inputs(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> dict[str, Any]:
        """The part that reads the graph, or checks an argument."""
        return {"x": x, **kwargs}

    def _project(self, inputs: dict[str, Any], level: Any) -> dict[str, Any]:
        """The part that works row by row. ``level`` is ``None`` if it gets all nodes at once."""
        raise NotImplementedError
