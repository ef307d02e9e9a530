"""The base of the built-in cells whose ``prepare`` projects x."""

from typing import Any

from torch import Tensor

from gtree.graph import Schedule
from gtree.nn.tree_conv import TreeConv


class Projecting(TreeConv):
    """A cell whose ``prepare`` is split into ``_inputs`` and ``_project``.

    A fused sweep can then run ``_project`` itself. It skips the rows that nobody reads, such as a
    leaf's forget gate, and need not store the projections.
    """

    def prepare(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> dict[str, Any]:
        return self._project(self._inputs(x, schedule, **kwargs), None)

    def _inputs(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> dict[str, Any]:
        """The part that reads the graph, or checks an argument."""
        return {"x": x, **kwargs}

    def _project(self, inputs: dict[str, Any], level: Any) -> dict[str, Any]:
        """The part that works row by row. ``level`` is ``None`` if it gets all nodes at once."""
        raise NotImplementedError
