"""The less common things that a fused cell may do, each against propagate."""

import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch_geometric import nn as pyg

from gtree.nn import Topological, TreeConv
from tests.compiler.random_cells import ARITY, random_graph
from tests.nn.cases import gradients

D, TYPES = 6, 5
GRAPHS = random_graph(5, 25), random_graph(0, 200)  # Below and above the size that packs weights.


class Cell(TreeConv):
    """``send(m, h_j, x_i, edge_type)`` and ``finish(m, inputs, kind)`` get the module ``m``."""

    def __init__(self, make=nn.Identity, send=None, finish=None, **options):
        super().__init__(D, D, **options)
        self.m, self.send, self.finish = make(), send, finish
        self.out = pyg.Linear(-1, D)

    def message(self, h_j, x_i, edge_type):
        return self.send(self.m, h_j, x_i, edge_type) if self.send else h_j

    def update(self, inputs, x, kind):
        inputs = self.finish(self.m, inputs, kind) if self.finish else inputs
        return (self.out(inputs.flatten(1)) + x).tanh()


def assert_fused_and_right(layer, *, order=1, **shapes):
    layer.double()
    for data in GRAPHS:
        torch.manual_seed(0)
        x = torch.randn(data.num_nodes, D, dtype=torch.double, requires_grad=True)
        given = {name: torch.randn(data.num_edges, size).double() for name, size in shapes.items()}
        if isinstance(layer, Cell):
            given["edge_type"] = torch.randint(TYPES, (data.num_edges,))
            given["kind"] = torch.randint(TYPES, (data.num_nodes,))
        found = []
        for layer.backend in ("propagate", "propagate", "numba", "torch"):
            torch.manual_seed(0)
            found.append([layer(x, data.edge_index, data.edge_rank, **given)])
            last = found[-1]
            for turn in range(order):
                last = gradients(last, [x, *layer.parameters()], create_graph=turn + 1 < order)
                found[-1] = [*found[-1], *last]
        torch.testing.assert_close(found[2:], [found[1]] * 2)  # The first call made lazy weights.


AGGREGATIONS = {
    **{name: lambda name=name: name for name in ("std", "var", "softmax", "powermean")},
    **{kind.__name__: kind for kind in (pyg.SumAggregation, pyg.MeanAggregation)},
    **{kind.__name__: kind for kind in (pyg.MaxAggregation, pyg.MinAggregation)},
    "learned softmax": lambda: pyg.SoftmaxAggregation(learn=True, channels=D),
    "attentional": lambda: pyg.AttentionalAggregation(nn.Linear(D, 1), nn.Linear(D, 4)),
    "a list": lambda: ["sum", "mean", "max", "min", "std", "var", pyg.SoftmaxAggregation(2.0)],
    "a projected list": lambda: pyg.MultiAggregation(
        ["mean", "max"], mode="proj", mode_kwargs={"in_channels": D, "out_channels": 3}
    ),
}


@pytest.mark.parametrize("name", AGGREGATIONS)
def test_an_aggregation(name):
    assert_fused_and_right(Cell(aggr=AGGREGATIONS[name]()))


def trained_batch_norm():
    norm = nn.BatchNorm1d(D)
    norm(torch.randn(9, D) * 2 + 1)
    return norm.eval()


def with_columns_set(m, h, x, kind):
    h = h.clone()
    h[:, [4, 1]] = x[:, :2]
    return h


def table(*shape):
    return lambda: nn.ParameterList([torch.randn(TYPES, *shape) / 2])


ORDER = torch.tensor([3, 0, 0, 5])
MESSAGES = {
    "cumsum": (nn.Identity, lambda m, h, x, kind: h.softmax(1).cumsum(-1)),
    "Bilinear": (lambda: nn.Bilinear(D, D, 4), lambda m, h, x, kind: m(h, x) + m(x, h)),
    "one_hot": (nn.Identity, lambda m, h, x, t: torch.cat([h, F.one_hot(t, TYPES).to(h)], 1)),
    "one_hot as a factor": (nn.Identity, lambda m, h, x, kind: h * F.one_hot(kind, D)),
    "logaddexp": (nn.Identity, lambda m, h, x, kind: torch.logaddexp(h, x)),
    "a list of columns": (nn.Identity, lambda m, h, x, kind: h[:, [5, -2, 0, 0]]),
    "a tensor of columns": (nn.Identity, lambda m, h, x, _: h[:, ORDER] * x.index_select(1, ORDER)),
    "a mask of columns": (nn.Identity, lambda m, h, x, kind: h[:, torch.arange(D) % 3 > 0]),
    "columns that are set": (nn.Identity, with_columns_set),
    "a column by id": (nn.Identity, lambda m, h, x, kind: h.gather(1, kind[:, None])),
    "GroupNorm": (lambda: nn.GroupNorm(2, D), lambda m, h, x, kind: m(h)),
    "BatchNorm": (trained_batch_norm, lambda m, h, x, kind: m(h)),
}
MATRICES = {
    "on the left": (table(19, D), lambda m, h, x, t: (m[0][t] @ h[..., None]).squeeze(2)),
    "on the right": (table(D, 19), lambda m, h, x, t: torch.bmm(h[:, None], m[0][t])[:, 0]),
    "for the parent": (table(D, D), lambda m, h, x, t: h * torch.einsum("eij,ej->ei", m[0][t], x)),
    "with a bias": (
        lambda: nn.Embedding(TYPES, D * (D + 1)),
        lambda m, h, x, t: m(t).view(-1, D, D + 1) @ F.pad(h, (0, 1), value=1)[..., None],
    ),
}


@pytest.mark.parametrize("name", [*MESSAGES, *MATRICES])
def test_an_operation(name):
    make, send = (MESSAGES | MATRICES)[name]
    assert_fused_and_right(Cell(make, send), order=1 + (name == "on the left"))


def test_a_matrix_by_the_id_of_a_node():
    assert_fused_and_right(Cell(table(D, D), finish=lambda m, h, t: m[0][t] @ (h + 1)[..., None]))


@pytest.mark.parametrize("backend", ["numba", "torch"])
def test_a_chosen_matrix_is_not_copied_for_each_row(backend):
    class Relational(TreeConv):
        def message(self, h_j, edge_type):
            return (W[edge_type] @ h_j[..., None])[..., 0]

        def update(self, inputs, x):
            return (inputs + x).tanh()

    W, data = torch.randn(2, 128, 128, requires_grad=True), GRAPHS[1]
    layer, x = Relational(128, 128, backend=backend), torch.randn(data.num_nodes, 128)

    def step():
        layer(x, data.edge_index, edge_type=data.edge_rank % 2).sum().backward()

    step()
    with torch.profiler.profile(profile_memory=True) as profile:
        step()
    total = sum(max(0, event.self_cpu_memory_usage) for event in profile.events())
    assert total < data.num_edges * W[0].nbytes / 2


def by_hand(m, slots, kind):
    is_there = (slots != 0).any(2)
    scores = m(slots) @ slots.mT / math.sqrt(D)
    weights = scores.masked_fill(~is_there[:, None], -1e9).softmax(-1)
    return (weights @ slots).sum(1) / is_there.sum(1, keepdim=True).clamp(min=1)


def masked(m, slots, kind):
    heads = m(slots).unflatten(2, (2, 3)).transpose(1, 2)
    is_there = slots.abs().sum(2) > 0
    return F.scaled_dot_product_attention(heads, heads, heads, is_there[:, None, None])


FIRST = torch.arange(ARITY) == 0
ATTENTION = {
    "scores": (lambda: nn.Linear(D, 1), lambda m, s, _: (m(s).softmax(1) * s).sum(1)),
    "by hand": (lambda: nn.Linear(D, D), by_hand),
    "masked": (lambda: nn.Linear(D, D), masked),
    "causal": (
        nn.Identity,
        lambda m, s, _: F.scaled_dot_product_attention(s, s, s, is_causal=True),
    ),
    "MultiheadAttention": (
        lambda: nn.MultiheadAttention(D, 2, dropout=0.2, batch_first=True),
        lambda m, s, _: m(s[:, :1], s, s, key_padding_mask=(s == 0).all(2) & ~FIRST)[0],
    ),
    "TransformerEncoderLayer": (
        lambda: nn.TransformerEncoderLayer(D, 2, 8, dropout=0, batch_first=True),
        lambda m, s, _: m(s),
    ),
}


@pytest.mark.parametrize("name", ATTENTION)
def test_attention_over_ordered_children(name):
    make, finish = ATTENTION[name]
    assert_fused_and_right(Cell(make, finish=finish, arity=ARITY))


def test_attention_needs_no_operation_for_each_column():
    class Attending(TreeConv):
        def update(self, inputs, x):
            heads = inputs.unflatten(2, (2, -1)).transpose(1, 2)
            attended = F.scaled_dot_product_attention(heads, heads.tanh(), heads.sin())
            return attended.sum(2).flatten(1) + x

    data, sizes = GRAPHS[0], []
    for width in (32, 128):
        layer, x = Attending(width, width, arity=ARITY), torch.ones(data.num_nodes, width)
        layer(x.requires_grad_(), data.edge_index, data.edge_rank)
        sizes.append(len(layer._proofs.latest[0].program.inner.builder.values))
    assert sizes[1] < 1.2 * sizes[0]


CONVOLUTIONS = {
    "SAGEConv": lambda: pyg.SAGEConv(D, D, normalize=True),
    "GraphConv": lambda: pyg.GraphConv(D, D, aggr="max"),
    "GINConv": lambda: pyg.GINConv(nn.Sequential(nn.Linear(D, D), nn.ReLU()), train_eps=True),
    "GATv2Conv": lambda: pyg.GATv2Conv(D, 3, heads=2, dropout=0.2, edge_dim=2),
    "GATv2Conv, no loops": lambda: pyg.GATv2Conv(D, D, add_self_loops=False, residual=True),
    "TransformerConv": lambda: pyg.TransformerConv(D, 3, heads=2),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_a_convolution(name):
    flow = "target_to_source" if name == "GraphConv" else "source_to_target"
    layer = Topological(CONVOLUTIONS[name](), act=torch.tanh, flow=flow)
    assert_fused_and_right(layer, **{"edge_attr": 2} if name == "GATv2Conv" else {})
