"""The untied recursive net, with nodes in the schedule's order.

``M`` has ``2d + 1`` rows for each pair of categories: the transpose of its weight and bias.
``h`` has a last row of zeros, at which ``slots`` points for a missing child.
"""

from typing import Any

from gtree.compiler.executors.cpu.functions import tanh
from gtree.compiler.executors.cpu.vector import element, kernel, lanes, load, store


@kernel
def forward(slots: Any, pair: Any, M: Any, h: Any) -> None:
    d, leaves = h.shape[1], len(h) - 1 - len(slots)
    for node in range(len(slots)):
        top, a, b = pair[node] * (2 * d + 1), slots[node, 0], slots[node, 1]
        for j in range(0, d, lanes(h)):
            first, second = load(M, top + 2 * d, j), load(h, len(h) - 1, j)
            for i in range(d):
                first += element(h, a, i) * load(M, top + i, j)
                second += element(h, b, i) * load(M, top + d + i, j)
            store(h, leaves + node, j, tanh(first + second))


@kernel
def backward(slots: Any, pair: Any, M: Any, h: Any, dh: Any, dM: Any) -> None:
    """``dh`` starts as the upstream gradient. A node that gets none costs next to nothing."""
    d, leaves = h.shape[1], len(h) - 1 - len(slots)
    for node in range(len(slots) - 1, -1, -1):
        top, own, reached = pair[node] * (2 * d + 1), leaves + node, False
        for j in range(d):
            reached |= dh[own, j] != 0
        if not reached:
            continue
        for j in range(d):
            dh[own, j] *= 1 - h[own, j] * h[own, j]
            dM[top + 2 * d, j] += dh[own, j]
        for side in range(2):
            child = slots[node, side]
            for i in range(d):
                row, total = top + side * d + i, dh[child, i]
                for j in range(0, d, lanes(h)):
                    store(dM, row, j, load(dM, row, j) + h[child, i] * load(dh, own, j))
                for j in range(d):
                    total += element(M, row, j) * element(dh, own, j)
                dh[child, i] = total
