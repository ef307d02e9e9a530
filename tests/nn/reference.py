"""Each cell as its paper prints it, one node at a time. It shares no code with gtree."""

from functools import cache

import torch
from torch import sigmoid, tanh


def recurse(cell, layer, x, data):
    """Return each state for all nodes. A cell gets ``[(edge id, child's states)]``."""
    if hasattr(layer, "up"):
        h_up = recurse(cell, layer.up, x, data)[0]
        return (torch.cat([h_up, recurse(child_sum, layer.down, h_up, data)[0]], dim=1),)
    sender, receiver = data.edge_index.tolist()
    if layer.flow == "target_to_source":
        sender, receiver = receiver, sender

    @cache
    def states(node):
        below = [(edge, states(sender[edge])) for edge, v in enumerate(receiver) if v == node]
        return cell(layer, data, node, x[node], below)

    return tuple(map(torch.stack, zip(*map(states, range(len(x))), strict=True)))


def _input_terms(layer, x, below):
    if layer.W_f is None and below:
        return (*layer.b_iou.chunk(3), layer.b_f)
    W_i, W_o, W_u = layer.W_iou.chunk(3)
    b_i, b_o, b_u = layer.b_iou.chunk(3)
    return W_i @ x + b_i, W_o @ x + b_o, W_u @ x + b_u, layer.W_f @ x + layer.b_f if below else None


def child_sum(layer, data, node, x, below):
    x_i, x_o, x_u, x_f = _input_terms(layer, x, below)
    U_i, U_o, U_u = layer.U_iou.chunk(3)
    children = [(h, c, 0) for _, (h, c) in below]
    if layer.num_relations:
        typed = [(data.edge_type[edge], h, c) for edge, (h, c) in below]
        children = [((1 + layer.g_r[r]) * h, c, layer.b_r[r]) for r, h, c in typed]
    hs = sum((h for h, _, _ in children), x.new_zeros(layer.out_channels))
    if layer.mean and below:
        hs = hs / len(below)
    i, o, u = sigmoid(x_i + U_i @ hs), sigmoid(x_o + U_o @ hs), tanh(x_u + U_u @ hs)
    c = i * u + sum(sigmoid(x_f + layer.U_f @ h_k + b_r) * c_k for h_k, c_k, b_r in children)
    return o * tanh(c), c


def nary(layer, data, node, x, below):
    x_i, x_o, x_u, x_f = _input_terms(layer, x, below)
    ranked = [(int(data.edge_rank[edge]), h, c) for edge, (h, c) in below]

    def from_children(U):
        return sum(U.chunk(layer.arity, dim=1)[rank] @ h for rank, h, _ in ranked)

    U_i, U_o, U_u = layer.U_iou.chunk(3)
    U_f = layer.U_f.chunk(layer.arity)
    i, o = sigmoid(x_i + from_children(U_i)), sigmoid(x_o + from_children(U_o))
    u = tanh(x_u + from_children(U_u))
    c = i * u + sum(sigmoid(x_f + from_children(U_f[k])) * c_k for k, _, c_k in ranked)
    return o * tanh(c), c


def bag(layer, data, node, x, below):
    own = torch.cat([layer.W.weight @ x, x.new_ones(1)])
    total = own + sum(total for _, (_, total) in below)
    return tanh(total[:-1] / total[-1] + layer.b), total


def _slots(data, below, arity, empty, state=0):
    """The child of each rank. From the top down, parents that share a slot add up."""
    slots = [empty] * arity
    for edge, states in below:
        slots[data.edge_rank[edge]] = slots[data.edge_rank[edge]] + states[state] - empty
    return slots


def _z(layer, data, x, below):
    return torch.cat(_slots(data, below, layer.arity, x.new_zeros(layer.out_channels)))


def _leaf(layer, x):
    return x if len(x) == layer.out_channels else layer.leaf.weight @ x + layer.leaf.bias


def trnn(layer, data, node, x, below):
    return (tanh(layer.W @ _z(layer, data, x, below) + layer.b) if below else _leaf(layer, x),)


def rntn(layer, data, node, x, below):
    if not below:
        return (_leaf(layer, x),)
    z = _z(layer, data, x, below)
    return (
        tanh(torch.stack([z @ V_i @ z for V_i in layer.scale * layer.V]) + layer.W @ z + layer.b),
    )


def surnn(layer, data, node, x, below):
    if not below:
        return (_leaf(layer, x),)
    pair, pairs = [-1, -1], layer.pairs.tolist()
    for edge, _ in below:
        sender, rank = data.edge_index[:, edge].sum() - node, data.edge_rank[edge]
        pair[rank] = max(pair[rank], int(data.tag_id[sender]))
    W = torch.cat([layer.W, layer.b.unsqueeze(1)], dim=1)
    if pair in pairs:
        W = W + layer.D[1 + pairs.index(pair)]
    return (tanh(W @ torch.cat([_z(layer, data, x, below), x.new_ones(1)])),)


def mvrnn(layer, data, node, x, below):
    d, r = layer.out_channels, layer.rank
    eye = torch.eye(d).to(x)
    if not below:
        numbers = layer.M.weight[data.word_id[node]] if layer.num_words else layer.M.weight @ x / d
        M = numbers.view(-1, d)
        return _leaf(layer, x), eye + (M[:r].T @ M[r : 2 * r] + M[2 * r].diag() if r else M)
    (a, b), (A, B) = _slots(data, below, 2, x.new_zeros(d)), _slots(data, below, 2, eye, state=1)
    return tanh(layer.W @ torch.cat([B @ a, A @ b]) + layer.b), layer.W_M @ torch.cat([A, B])


def dag(layer, data, node, x, below):
    m = x.new_zeros(layer.out_channels)
    if below:
        scores = []
        for edge, (h,) in below:
            e = layer.e[data.edge_type[edge]] if layer.num_relations else 0
            query = layer.W_q.weight @ x + layer.W_q.bias
            scores.append(layer.w.weight[0] @ tanh(query + layer.W_k.weight @ h + e))
        m = torch.stack(scores).softmax(0) @ torch.stack([h for _, (h,) in below])
    W, U = layer.W_gru, layer.U_gru
    return (torch.gru_cell(x[None], m[None], W.weight, U.weight, W.bias, U.bias)[0],)


def gru(layer, data, node, x, below):
    hs = reset = x.new_zeros(layer.out_channels)
    for _, (h,) in below:
        r = sigmoid(layer.W_r.weight @ x + layer.U_r.weight @ h + layer.W_r.bias)
        hs, reset = hs + h / len(below), reset + r * h / len(below)
    x_z, x_n = (layer.W_zn.weight @ x + layer.W_zn.bias).chunk(2)
    z = sigmoid(x_z + layer.U_z.weight @ hs)
    return (z * hs + (1 - z) * tanh(x_n + layer.U_n.weight @ reset),)


def attentive(layer, data, node, x, below):
    hs = kept = x.new_zeros(layer.out_channels)
    if below:
        x_f, query = (layer.W_fq.weight @ x + layer.W_fq.bias).chunk(2)
        (U_f, W_k), heads, parts = layer.U_fk.weight.chunk(2), len(layer.w), []
        for head, w in enumerate(layer.w):
            scores = [w @ tanh(query + W_k @ h).chunk(heads)[head] for _, (h, _) in below]
            own = [h.chunk(heads)[head] for _, (h, _) in below]
            parts.append(torch.stack(scores).softmax(0) @ torch.stack(own))
        hs, kept = torch.cat(parts), sum(sigmoid(x_f + U_f @ h) * c for _, (h, c) in below)
    i, o, u = (layer.W_iou.weight @ x + layer.U_iou.weight @ hs + layer.W_iou.bias).chunk(3)
    c = sigmoid(i) * tanh(u) + kept
    return sigmoid(o) * tanh(c), c


def gated(layer, data, node, x, below):
    h = layer.leaf.weight @ x + layer.leaf.bias
    if below:
        z = _z(layer, data, x, below)
        hidden = layer.W_1.weight @ z + layer.W_1.bias
        hidden = hidden * (1 + torch.erf(hidden / 2**0.5)) / 2
        (a, b, c, u), (left, right) = (
            (layer.W_2.weight @ hidden + layer.W_2.bias).chunk(4),
            z.chunk(2),
        )
        h = sigmoid(a) * left + sigmoid(b) * right + sigmoid(c) * u
    return (
        (h - h.mean()) / (h.var(correction=0) + 1e-5).sqrt() * layer.norm.weight + layer.norm.bias,
    )


def gated_sum(layer, data, node, x, below):
    s, ranks = x.new_zeros(layer.out_channels), [int(data.edge_rank[edge]) for edge, _ in below]
    for rank, (edge, (h,)) in zip(ranks, below, strict=True):
        gate = layer.W_g(x) + layer.U_g(h)
        if layer.ordered:
            angles = torch.cat([rank * layer.frequencies, (max(ranks) - rank) * layer.frequencies])
            gate = gate + layer.P(torch.cat([angles.sin(), angles.cos()]))
        s = s + sigmoid(gate + (layer.e[data.edge_type[edge]] if layer.num_relations else 0)) * h
    a, b = (layer.W_u(x) + layer.U_u(s)).chunk(2)
    hidden = torch.cat([torch.nn.functional.gelu(a), b.sin()])
    return (layer.norm(layer.V(hidden) + sigmoid(layer.W_s(x)) * s),)
