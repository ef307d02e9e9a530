"""The plain recursive net. ``h_k`` has a row for each link, and ``h_rows`` for each inner node."""

from typing import Any

from gtree.kernels.cpu.links import collect, post
from gtree.kernels.cpu.products import blocks, multiply
from gtree.kernels.cpu.team import join, next_task, on_team, task
from gtree.kernels.cpu.vector import lanes, load, store, tanh


@on_team
def forward(board: Any, links: Any, W: Any, arrays: Any) -> None:
    order, _, out_start, out_link, level_start, _ = links
    x, b, h, inner, h_k, h_rows = arrays
    me, leaves = join(board), level_start[1]
    for level in range(len(level_start) - 1):
        first, last = level_start[level], level_start[level + 1]
        tasks, size = blocks(last - first, board)
        while next_task(board, me, tasks):
            top = first + task(board, me) * size
            low, high = top - leaves, min(top + size, last) - leaves
            if level:
                multiply(inner[low:high], h_rows[low:high], W, level < 0)
            for place in range(top, high + leaves):
                outgoing = out_link[out_start[place] : out_start[place + 1]]
                for j in range(0, h.shape[1], lanes(h)):
                    if level:
                        state = tanh(load(inner, place - leaves, j) + load(b, 0, j))
                        store(inner, place - leaves, j, state)
                    else:
                        state = load(x, place, j)
                    store(h, order[place], j, state)
                    post(h_k, outgoing, j, state)


@on_team
def backward(board: Any, links: Any, W: Any, arrays: Any) -> None:
    """``grads`` gets each leaf's gradient, and then each inner node's before its tanh."""
    order, _, out_start, out_link, level_start, _ = links
    upstream, inner, grads, dh_k, dh_rows = arrays
    me, leaves = join(board), level_start[1]
    for level in range(len(level_start) - 2, -1, -1):
        first, last = level_start[level], level_start[level + 1]
        tasks, size = blocks(last - first, board)
        while next_task(board, me, tasks):
            top = first + task(board, me) * size
            end = min(top + size, last)
            for place in range(top, end):
                outgoing = out_link[out_start[place] : out_start[place + 1]]
                for j in range(0, grads.shape[1], lanes(grads)):
                    dh = collect(dh_k, outgoing, j, upstream, order[place])
                    if level:
                        state = load(inner, place - leaves, j)
                        dh *= 1 - state * state
                    store(grads, place, j, dh)
            if level:
                multiply(dh_rows[top - leaves : end - leaves], grads[top:end], W, level < 0)
