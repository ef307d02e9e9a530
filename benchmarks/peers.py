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
from torch.nn.utils.rnn import PackedSequence, pack_sequence
from torch_geometric.data import Batch, Data

from gtree import Schedule
from gtree.nn import ChildSumTreeLSTM, NaryTreeLSTM

Layer = ChildSumTreeLSTM | NaryTreeLSTM


@dataclass
class Contender:
    prepare: Callable[[Batch], Callable[[Tensor], Tensor]]
    """Takes a batch, outside the timing, and returns the timed function from x to h."""
    weights: list[Tensor]
    """In the order of the gtree layer's parameters."""
    same_model: bool = True


def with_gtree(layer: Layer, backend: str, *, scheduled: bool = False) -> Contender:
    """The schedule is made inside the timing, unless ``scheduled`` says that a loader made it."""
    layer = copy.deepcopy(layer)
    layer.backend = backend

    def prepare(batch: Batch) -> Callable[[Tensor], Tensor]:
        edges, ranks = batch.edge_index, batch.edge_rank
        schedule = Schedule(edges, batch.num_nodes, ranks) if scheduled else None
        return lambda x: layer(x, edges, ranks, schedule=schedule)

    return Contender(prepare, list(layer.parameters()))


def with_level_loop(layer: Layer) -> Contender:
    """What one writes in plain torch. Each level's indices are found beforehand."""
    w: Any = copy.deepcopy(layer)
    d, ordered = w.out_channels, isinstance(layer, NaryTreeLSTM)

    def run(levels: list[list[Tensor]], x: Tensor) -> Tensor:
        h, c = x.new_zeros(len(x), d), x.new_zeros(len(x), d)
        for nodes, child, row in levels:
            given = x.index_select(0, nodes)
            iou = w.b_iou if ordered and len(child) else linear(given, w.W_iou, w.b_iou)
            if len(child):
                h_k, c_k = h.index_select(0, child), c.index_select(0, child)
                if ordered:
                    below = h_k.view(len(nodes), -1)
                    f = linear(below, w.U_f).view(-1, d) + w.b_f
                else:
                    below = x.new_zeros(len(nodes), d).index_add(0, row, h_k)
                    f = linear(h_k, w.U_f) + linear(given, w.W_f, w.b_f).index_select(0, row)
                iou = iou + linear(below, w.U_iou)
                kept = x.new_zeros(len(nodes), d).index_add(0, row, f.sigmoid() * c_k)
            i, o, u = iou.chunk(3, dim=1)
            cell = i.sigmoid() * u.tanh()
            cell = cell + kept if len(child) else cell
            h.index_copy_(0, nodes, o.sigmoid() * cell.tanh())
            c.index_copy_(0, nodes, cell)
        return h

    def prepare(batch: Batch) -> Callable[[Tensor], Tensor]:
        edges, ranks = batch.edge_index.cpu(), batch.edge_rank.cpu()
        child, parent = edges[:, (edges[1] * batch.num_nodes + ranks).argsort()]
        level, levels = Schedule(edges, batch.num_nodes).level, []
        for step in range(int(level.max()) + 1):
            nodes, here = (level == step).nonzero().flatten(), level[parent] == step
            parts = nodes, child[here], torch.searchsorted(nodes, parent[here])
            levels.append([part.to(w.U_f.device) for part in parts])
        return partial(run, levels)

    return Contender(prepare, list(w.parameters()))


def with_lstm(layer: Layer) -> Contender:
    """``torch.nn.LSTM`` over the same tokens as a packed sequence: no trees, for scale."""
    lstm = torch.nn.LSTM(layer.in_channels, layer.out_channels).to(layer.U_f)

    def prepare(batch: Batch) -> Callable[[Tensor], Tensor]:
        starts = zip(batch.ptr.tolist(), batch.words, strict=False)
        tokens = [start + torch.arange(sum(map(bool, words))) for start, words in starts]
        order = pack_sequence(tokens, enforce_sorted=False)
        rows = order.data.to(layer.U_f.device)
        return lambda x: lstm(PackedSequence(x.index_select(0, rows), order.batch_sizes))[0].data

    return Contender(prepare, list(lstm.parameters()), same_model=False)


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


def dgl_graph(data: Data) -> Any:
    os.environ.setdefault("DGLBACKEND", "pytorch")
    import dgl

    child, parent = data.edge_index[:, data.edge_rank.argsort(stable=True)]
    return dgl.graph((child, parent), num_nodes=data.num_nodes)


def with_dgl(layer: Layer) -> Contender:
    """The graph is built beforehand; ``prop_nodes_topo`` finds the levels inside the timing."""
    layer = copy.deepcopy(layer)
    run = dgl_cell(layer)

    def prepare(batch: Batch) -> Callable[[Tensor], Tensor]:
        graph = dgl_graph(batch)
        return partial(run, graph, (graph.in_degrees() == 0).nonzero().flatten())

    return Contender(prepare, list(layer.parameters()))


def dgl_cell(w: Any) -> Callable[[Any, Tensor, Tensor], Tensor]:
    """A function of a graph, its leaves and x, on the weights of the layer ``w``.

    The cell is written in the manner of DGL's tutorial, with mailboxes, but to the paper's
    equations: the tutorial's own cell loses the word of every node that has children.
    """
    os.environ.setdefault("DGLBACKEND", "pytorch")
    import dgl

    warnings.filterwarnings("ignore", ".*does not contain valid edges")  # Said of the leaves.
    ordered = isinstance(w, NaryTreeLSTM)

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

    return run
