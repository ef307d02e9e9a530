"""The cells' steps on a tile of nodes by units. All arithmetic is in float32.

``nodes`` is each node's position and id, the units, and the mask of those that exist. A range of
links is its start and its length for each node, and the greatest length.
"""

import triton
import triton.language as tl


@triton.jit
def _read(pointer: tl.tensor, mask: tl.tensor) -> tl.tensor:
    return tl.load(pointer, mask, other=0).to(tl.float32)


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    square = x * x  # Near zero, the sigmoid's form would lose most digits.
    series = x * (1 + square * (-1 / 3 + square * (2 / 15 - square * (17 / 315))))
    return tl.where(square < 0.02, series, 2 * tl.sigmoid(2 * x) - 1)


@triton.jit
def _post(
    rows: tl.tuple, values: tl.tuple, nodes: tl.tuple, outgoing: tl.tuple, D: tl.constexpr
) -> None:
    """Write each state to the node's links."""
    out_link, start, count = outgoing[0], outgoing[1][0], outgoing[1][1]
    for k in range(outgoing[1][2]):
        at = tl.load(out_link + start + k, k < count, other=0) * D + nodes[2]
        for i in tl.static_range(len(rows)):
            tl.store(rows[i] + at, values[i], nodes[3] & (k < count))


@triton.jit
def _collect(
    rows: tl.tensor, upstream: tl.tensor, nodes: tl.tuple, outgoing: tl.tuple, D: tl.constexpr
) -> tl.tensor:
    """A state's gradient: what the node's links hold, plus its row of ``upstream``, if any."""
    _, node, unit, mask = nodes
    out_link, start, count = outgoing[0], outgoing[1][0], outgoing[1][1]
    total = tl.zeros(mask.shape, tl.float32)
    if upstream is not None:
        total = _read(upstream + node * D + unit, mask)
    for k in range(outgoing[1][2]):
        link = tl.load(out_link + start + k, k < count, other=0)
        total += _read(rows + link * D + unit, mask & (k < count))
    return total


@triton.jit
def _siblings(incoming: tl.tuple, k: tl.tensor, mask: tl.tensor, ARITY: tl.constexpr) -> tl.tuple:
    """Several links of each node from its k-th on, so that their loads overlap; and their mask."""
    offset = k + tl.arange(0, 2 if ARITY == 2 else 4)[:, None, None]
    return incoming[0][None] + offset, mask[None] & (offset < incoming[1][None])


@triton.jit
def lstm_forward(
    arrays: tl.tuple,
    nodes: tl.tuple,
    incoming: tl.tuple,
    outgoing: tl.tuple,
    level: tl.tensor,
    low: tl.tensor,
    D: tl.constexpr,
    ARITY: tl.constexpr,
    MEAN: tl.constexpr,
) -> None:
    """``y`` is the level's product: in each row i, o and u, and then f for each link.

    The inputs' share of the gates is ``all_x``, by id, or else ``leaf_x``, by position.
    """
    all_x, leaf_x, b_iou, b_f, keep, y, h, c, h_k, c_k, gates, f = arrays
    place, node, unit, mask = nodes
    i = _read(b_iou + unit, unit < D)
    o = _read(b_iou + D + unit, unit < D)
    u = _read(b_iou + 2 * D + unit, unit < D)
    x_f = tl.zeros(mask.shape, tl.float32) + _read(b_f + unit, unit < D)
    if all_x is not None:
        row, given = all_x + node * (4 * D) + unit, mask
        x_f += _read(row + 3 * D, given)
    else:
        row, given = leaf_x + place * (3 * D) + unit, mask & (level == 0)
    i, o, u = i + _read(row, given), o + _read(row + D, given), u + _read(row + 2 * D, given)

    cell = tl.zeros(mask.shape, tl.float32)
    share = 1 / tl.maximum(incoming[1], 1).to(tl.float32) if MEAN else 1.0
    for k in range(0, incoming[2], 2 if ARITY == 2 else 4):
        link, there = _siblings(incoming, k, mask, ARITY)
        product = y + (link // ARITY - low) * ((3 + ARITY) * D) + unit[None]
        once = there & (link % ARITY == 0)
        y_i, y_o, y_u = _read(product, once), _read(product + D, once), _read(product + 2 * D, once)
        y_f = _read(product + (3 + link % ARITY) * D, there)
        child = _read(c_k + link * D + unit[None], there)
        forget = tl.sigmoid(x_f[None] + y_f)
        i += share * tl.sum(y_i, 0)
        o += share * tl.sum(y_o, 0)
        u += share * tl.sum(y_u, 0)
        cell += tl.sum(tl.where(there, forget * child, 0), 0)
        if f is not None:
            tl.store(f + link * D + unit[None], forget, there)

    i, o, u = tl.sigmoid(i), tl.sigmoid(o), _tanh(u)
    if keep is not None:
        cell += i * u * _read(keep + node * D + unit, mask)
    else:
        cell += i * u
    squashed = _tanh(cell)
    _post((h_k, c_k), (o * squashed, cell), nodes, outgoing, D)
    tl.store(h + node * D + unit, o * squashed, mask)
    tl.store(c + node * D + unit, cell, mask)
    if gates is not None:
        saved = i, o, u, squashed
        for g in tl.static_range(4):
            tl.store(gates + (place * 4 + g) * D + unit, saved[g], mask)


@triton.jit
def lstm_backward(
    arrays: tl.tuple,
    nodes: tl.tuple,
    incoming: tl.tuple,
    outgoing: tl.tuple,
    level: tl.tensor,
    low: tl.tensor,
    D: tl.constexpr,
    ARITY: tl.constexpr,
    MEAN: tl.constexpr,
) -> None:
    """Fill ``dy``, and the gradient of i, o, u and f: ``by_id`` or else ``by_place``."""
    up_h, up_c, keep, gates, f, c_k, dh_k, dc_k, dy, by_id, by_place = arrays
    place, node, unit, mask = nodes
    row = gates + place * (4 * D) + unit
    i, o, u = _read(row, mask), _read(row + D, mask), _read(row + 2 * D, mask)
    squashed = _read(row + 3 * D, mask)
    dh = _collect(dh_k, up_h, nodes, outgoing, D)
    dc = _collect(dc_k, up_c, nodes, outgoing, D) + dh * o * (1 - squashed * squashed)
    kept = dc
    if keep is not None:
        kept = dc * _read(keep + node * D + unit, mask)
    d_iou = kept * u * (i * (1 - i)), dh * squashed * (o * (1 - o)), kept * i * (1 - u * u)

    dx_f = tl.zeros(mask.shape, tl.float32)
    share = 1 / tl.maximum(incoming[1], 1).to(tl.float32) if MEAN else 1.0
    for k in range(0, incoming[2], 2 if ARITY == 2 else 4):
        link, there = _siblings(incoming, k, mask, ARITY)
        at = link * D + unit[None]
        forget = _read(f + at, there)
        df = dc[None] * _read(c_k + at, there) * (forget * (1 - forget))
        dx_f += tl.sum(tl.where(there, df, 0), 0)
        tl.store(dc_k + at, dc[None] * forget, there)
        product = dy + link // ARITY * ((3 + ARITY) * D) + unit[None]
        tl.store(product + (3 + link % ARITY) * D, df, there)
        for g in tl.static_range(3):
            tl.store(product + g * D, (share * d_iou[g])[None], there & (link % ARITY == 0))

    if by_id is not None:  # noqa: SIM108
        out = by_id + node * (4 * D) + unit
    else:
        out = by_place + place * (4 * D) + unit
    for g in tl.static_range(3):
        tl.store(out + g * D, d_iou[g], mask)
    tl.store(out + 3 * D, dx_f, mask)


@triton.jit
def trnn_forward(
    arrays: tl.tuple,
    nodes: tl.tuple,
    incoming: tl.tuple,
    outgoing: tl.tuple,
    level: tl.tensor,
    low: tl.tensor,
    D: tl.constexpr,
    ARITY: tl.constexpr,
    MEAN: tl.constexpr,
) -> None:
    x, b, y, h, h_k, inner = arrays
    place, node, unit, mask = nodes
    if level == 0:
        state = _read(x + place * D + unit, mask)
    else:
        row = incoming[0] // ARITY
        state = _tanh(_read(y + (row - low) * D + unit, mask) + _read(b + unit, unit < D))
        if inner is not None:
            tl.store(inner + row * D + unit, state, mask)
    _post((h_k,), (state,), nodes, outgoing, D)
    tl.store(h + node * D + unit, state, mask)


@triton.jit
def trnn_backward(
    arrays: tl.tuple,
    nodes: tl.tuple,
    incoming: tl.tuple,
    outgoing: tl.tuple,
    level: tl.tensor,
    low: tl.tensor,
    D: tl.constexpr,
    ARITY: tl.constexpr,
    MEAN: tl.constexpr,
) -> None:
    upstream, inner, dh_k, dx, dy = arrays
    place, _, unit, mask = nodes
    dh = _collect(dh_k, upstream, nodes, outgoing, D)
    if level == 0:
        tl.store(dx + place * D + unit, dh, mask)
    else:
        at = incoming[0] // ARITY * D + unit
        state = _read(inner + at, mask)
        tl.store(dy + at, dh * (1 - state * state), mask)
