"""Both Tree-LSTMs. A task takes a block of one level's nodes through the whole cell.

``h_k``, ``c_k`` and ``f`` have a row for each link. A name that ends in ``rows`` is the same
memory with ``arity`` links to a row. ``below`` is what ``U_iou`` reads at each inner node: for
Child-Sum the sum over its links, and for N-ary its row of ``h_k``.
"""

from typing import Any

from gtree.kernels.cpu.links import collect, post
from gtree.kernels.cpu.products import blocks, copy_row, multiply
from gtree.kernels.cpu.team import join, next_task, on_team, task
from gtree.kernels.cpu.vector import lanes, load, sigmoid, store, tanh, zeros


@on_team
def forward(
    board: Any, links: Any, mean: bool, weights: Any, given: Any, saved: Any, scratch: Any
) -> None:
    """Without ``tanh_c``, nothing is saved: ``gates`` and ``below`` then have a block for each
    thread, and ``f`` has the links of one level.
    """
    order, in_start, out_start, out_link, level_start, arity = links
    W_iou, W_f, U_iou, U_f = weights
    x, keep, b_iou, b_f, h, c = given
    gates, tanh_c, below, h_k, h_rows, c_k, f, f_rows = saved
    me, d, width, leaves = join(board), h.shape[1], lanes(h), level_start[1]
    inputs, x_f, training = scratch[0][me], scratch[1][me], len(tanh_c) > 0

    for level in range(len(level_start) - 1):
        first, last = level_start[level], level_start[level + 1]
        tasks, size = blocks(last - first, board)
        reads_x, f_start = level == 0 or len(W_f) > 0, 0 if training else in_start[first]
        while next_task(board, me, tasks):
            top = first + task(board, me) * size
            n = min(size, last - top)
            start = top if training else me * len(inputs)
            iou = gates[start : start + n]
            if reads_x:
                for r in range(n):
                    copy_row(inputs, r, x, order[top + r])
                multiply(iou, inputs[:n], W_iou, level < 0)
            if level:
                if reads_x:
                    multiply(x_f[:n], inputs[:n], W_f, level < 0)
                low, high = in_start[top] // arity, in_start[top + n] // arity
                shift = f_start // arity
                multiply(f_rows[low - shift : high - shift], h_rows[low:high], U_f, level < 0)
                joined = h_rows[low:high]
                if arity == 1:
                    start -= leaves * training
                    joined = below[start : start + n]
                    for r in range(n):
                        low, high = in_start[top + r], in_start[top + r + 1]
                        for j in range(0, d, width):
                            total = zeros(h)
                            for link in range(low, high):
                                total += load(h_k, link, j)
                            store(joined, r, j, total * (1 / (high - low) if mean else 1.0))
                multiply(iou, joined, U_iou, reads_x)

            gate_i, gate_o, gate_u = iou[:, :d], iou[:, d : 2 * d], iou[:, 2 * d :]
            for r in range(n):
                place, node = top + r, order[top + r]
                outgoing = out_link[out_start[place] : out_start[place + 1]]
                for j in range(0, d, width):
                    i = sigmoid(load(gate_i, r, j) + load(b_iou, 0, j))
                    o = sigmoid(load(gate_o, r, j) + load(b_iou, 1, j))
                    u = tanh(load(gate_u, r, j) + load(b_iou, 2, j))
                    cell = i * (u * load(keep, node, j) if len(keep) else u)
                    if level:
                        own = load(b_f, 0, j) + (load(x_f, r, j) if reads_x else zeros(h))
                        for link in range(in_start[place], in_start[place + 1]):
                            forget = sigmoid(own + load(f, link - f_start, j))
                            store(f, link - f_start, j, forget)
                            cell += forget * load(c_k, link, j)
                    squashed = tanh(cell)
                    store(h, node, j, o * squashed)
                    store(c, node, j, cell)
                    post(h_k, outgoing, j, o * squashed)
                    post(c_k, outgoing, j, cell)
                    if training:
                        store(gate_i, r, j, i)
                        store(gate_o, r, j, o)
                        store(gate_u, r, j, u)
                        store(tanh_c, place, j, squashed)


@on_team
def backward(
    board: Any, links: Any, mean: bool, weights: Any, given: Any, grads: Any, scratch: Any
) -> None:
    """Fill in the gradients of the gates and of x, unless ``dx`` is empty."""
    order, in_start, out_start, out_link, level_start, arity = links
    W_iou, W_f, U_iou, U_f = weights
    up_h, up_c, keep, gates, tanh_c, c_k, f = given
    dx, d_gates, dx_f, df, df_rows, dh_k, dh_rows, dc_k = grads
    me, d, width, leaves = join(board), f.shape[1], lanes(f), level_start[1]
    d_inputs, d_below = scratch[0][me], scratch[1][me]
    gate_i, gate_o, gate_u = gates[:, :d], gates[:, d : 2 * d], gates[:, 2 * d :]
    d_i, d_o, d_u = d_gates[:, :d], d_gates[:, d : 2 * d], d_gates[:, 2 * d :]

    for level in range(len(level_start) - 2, -1, -1):
        first, last = level_start[level], level_start[level + 1]
        tasks, size = blocks(last - first, board)
        while next_task(board, me, tasks):
            top = first + task(board, me) * size
            n = min(size, last - top)
            for place in range(top, top + n):
                node, outgoing = order[place], out_link[out_start[place] : out_start[place + 1]]
                for j in range(0, d, width):
                    i, o = load(gate_i, place, j), load(gate_o, place, j)
                    u, squashed = load(gate_u, place, j), load(tanh_c, place, j)
                    dh = collect(dh_k, outgoing, j, up_h, node)
                    dc = collect(dc_k, outgoing, j, up_c, node) + dh * o * (1 - squashed * squashed)
                    kept = dc * load(keep, node, j) if len(keep) else dc
                    store(d_i, place, j, kept * u * (i * (1 - i)))
                    store(d_o, place, j, dh * squashed * (o * (1 - o)))
                    store(d_u, place, j, kept * i * (1 - u * u))
                    if level:
                        total = zeros(f)
                        for link in range(in_start[place], in_start[place + 1]):
                            forget = load(f, link, j)
                            d_forget = dc * load(c_k, link, j) * (forget * (1 - forget))
                            store(df, link, j, d_forget)
                            store(dc_k, link, j, dc * forget)
                            total += d_forget
                        store(dx_f, place - leaves, j, total)

            d_iou = d_gates[top : top + n]
            if level:
                low, high = in_start[top] // arity, in_start[top + n] // arity
                multiply(d_below[:n] if arity == 1 else dh_rows[low:high], d_iou, U_iou, level < 0)
                for r in range(n if arity == 1 else 0):
                    start, end = in_start[top + r], in_start[top + r + 1]
                    for j in range(0, d, width):
                        shared = load(d_below, r, j) * (1 / (end - start) if mean else 1.0)
                        for link in range(start, end):
                            store(dh_k, link, j, shared)
                multiply(dh_rows[low:high], df_rows[low:high], U_f, level > 0)
            if len(dx) and (level == 0 or len(W_f)):
                multiply(d_inputs[:n], d_iou, W_iou, level < 0)
                if level:
                    multiply(d_inputs[:n], dx_f[top - leaves : top - leaves + n], W_f, level > 0)
                for r in range(n):
                    copy_row(dx, order[top + r], d_inputs, r)
