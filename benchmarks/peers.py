"""The same Tree-LSTM, with the same weights, in gtree and in each peer."""

import copy
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch_geometric.data import Batch

from gtree.nn import ChildSumTreeLSTM, NaryTreeLSTM

Layer = ChildSumTreeLSTM | NaryTreeLSTM


@dataclass
class Contender:
    prepare: Callable[[Batch], Callable[[Tensor], Tensor]]
    """Takes a batch, outside the timing, and returns the timed function from x to h."""
    weights: list[Tensor]
    """In the order of the gtree layer's parameters."""


def with_gtree(layer: Layer, backend: str) -> Contender:
    """The schedule is made inside the timing."""
    layer = copy.deepcopy(layer)
    layer.backend = backend
    return Contender(
        lambda batch: lambda x: layer(x, batch.edge_index, batch.edge_rank),
        list(layer.parameters()),
    )


def with_pytorch_tree_lstm(layer: Layer) -> Contender:
    """The evaluation order is made beforehand, as that package advises."""
    import treelstm

    peer = treelstm.TreeLSTM(layer.in_channels, layer.out_channels).to(layer.U_f)
    weights = [peer.W_iou.weight, peer.W_f.weight, peer.U_iou.weight, peer.U_f.weight]
    weights += [peer.W_iou.bias, peer.W_f.bias]
    for weight, value in zip(weights, layer.parameters(), strict=True):
        weight.data.copy_(value)

    def prepare(batch: Batch) -> Callable[[Tensor], Tensor]:
        arcs = batch.edge_index[:, batch.edge_index[1].argsort()].flip(0).t().contiguous()
        orders = treelstm.calculate_evaluation_orders(arcs.cpu().numpy(), batch.num_nodes)
        node_order, edge_order = (torch.from_numpy(order).to(arcs.device) for order in orders)
        return lambda x: peer(x, node_order, arcs, edge_order)[0]

    return Contender(prepare, weights)


def with_dgl(layer: Layer) -> Contender:
    """The graph is built beforehand; ``prop_nodes_topo`` finds the levels inside the timing.

    The cell is written in the manner of DGL's tutorial, with mailboxes, but to the paper's
    equations: the tutorial's own cell loses the word of every node that has children.
    """
    os.environ.setdefault("DGLBACKEND", "pytorch")
    import dgl

    warnings.filterwarnings("ignore", ".*does not contain valid edges")  # Said of the leaves.
    w: Any = copy.deepcopy(layer)
    ordered = isinstance(layer, NaryTreeLSTM)

    def message(edges: Any) -> dict[str, Tensor]:
        return {"h": edges.src["h"], "c": edges.src["c"]}

    def reduce(nodes: Any) -> dict[str, Tensor]:
        h, c = nodes.mailbox["h"], nodes.mailbox["c"]
        if ordered:
            below = h.flatten(1)
            f = linear(below, w.U_f).view_as(c) + w.b_f
        else:
            below = h.sum(1)
            f = linear(h, w.U_f) + nodes.data["x_f"].unsqueeze(1)
        return {"iou": nodes.data["iou"] + linear(below, w.U_iou), "c": (f.sigmoid() * c).sum(1)}

    def update(nodes: Any) -> dict[str, Tensor]:
        i, o, u = nodes.data["iou"].chunk(3, dim=1)
        c = i.sigmoid() * u.tanh() + nodes.data["c"]
        return {"h": o.sigmoid() * c.tanh(), "c": c}

    def run(whole: Any, leaves: Tensor, x: Tensor) -> Tensor:
        graph = whole.local_var()
        if ordered:
            iou = x.new_zeros(len(x), len(w.b_iou))
            graph.ndata["iou"] = iou.index_copy(0, leaves, linear(x[leaves], w.W_iou)) + w.b_iou
        else:
            graph.ndata["iou"] = linear(x, w.W_iou, w.b_iou)
            graph.ndata["x_f"] = linear(x, w.W_f, w.b_f)
        graph.ndata["h"], graph.ndata["c"] = x.new_zeros(2, len(x), w.out_channels)
        dgl.prop_nodes_topo(graph, message, reduce, apply_node_func=update)
        return graph.ndata["h"]

    def prepare(batch: Batch) -> Callable[[Tensor], Tensor]:
        child, parent = batch.edge_index[:, batch.edge_rank.argsort(stable=True)]
        graph = dgl.graph((child, parent), num_nodes=batch.num_nodes)
        return partial(run, graph, (graph.in_degrees() == 0).nonzero().flatten())

    return Contender(prepare, list(w.parameters()))
