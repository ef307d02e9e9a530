"""How states go up, and gradients come down, the links of :class:`gtree.graph.links.Links`."""

from typing import Any

from gtree.kernels.cpu.vector import helper, load, store, zeros


@helper
def post(rows: Any, out_link: Any, column: int, value: Any) -> None:
    """Write a vector of a node's state to each of its links."""
    for i in range(len(out_link)):
        store(rows, out_link[i], column, value)


@helper
def collect(rows: Any, out_link: Any, column: int, upstream: Any, node: int) -> Any:
    """A vector of a node's gradient: what its links hold, plus its row of ``upstream``, if any."""
    total = load(upstream, node, column) if len(upstream) else zeros(rows)
    for i in range(len(out_link)):
        total += load(rows, out_link[i], column)
    return total
