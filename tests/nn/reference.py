"""Each cell as its paper prints it, one node at a time. It shares no code with gtree."""

from functools import cache

import torch
from torch import sigmoid, tanh


def recurse(cell, layer, x, data):
    """Return each state for all nodes. A cell gets ``[(edge id, child's states)]``."""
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
    hs = sum((h for _, (h, _) in below), x.new_zeros(layer.out_channels))
    i, o, u = sigmoid(x_i + U_i @ hs), sigmoid(x_o + U_o @ hs), tanh(x_u + U_u @ hs)
    c = i * u + sum(sigmoid(x_f + layer.U_f @ h_k) * c_k for _, (h_k, c_k) in below)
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
