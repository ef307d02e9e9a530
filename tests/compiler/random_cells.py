"""Cells that are composed at random from all that the compiler claims to lower."""

import random

import torch
from torch import nn
from torch.nn import functional as F
from torch_geometric.utils import scatter, softmax

from gtree.nn import TreeConv
from tests.graphs import bare

TYPES, ARITY = 4, 3

ACTIVATIONS = [
    *(torch.tanh, torch.sigmoid, torch.relu, torch.sin, torch.cos, torch.erf, torch.abs, torch.neg),
    *(F.gelu, F.silu, F.elu, F.selu, F.celu, F.mish, F.softplus, F.softsign, F.leaky_relu, F.relu6),
    *(F.logsigmoid, F.hardtanh, F.hardsigmoid, F.hardswish, F.tanhshrink, F.softshrink),
    lambda x: F.gelu(x, approximate="tanh"),
    lambda x: x.softmax(-1),
    lambda x: x.log_softmax(1),
    lambda x: x.clamp(-0.3, 0.8),
    lambda x: (1 + x.square()).rsqrt(),
    lambda x: (1 + x * x).log(),
    lambda x: (2 + x.tanh()) ** 1.5,
    lambda x: x.tanh().exp() / 2,
    lambda x: x.flip(1),
    lambda x: x.tanh().cumsum(1) / 4,
    lambda x: x.nan_to_num(0, 3, -3),
    lambda x: x[:, [(2 * k) % x.size(1) for k in range(x.size(1))]] if x.size(1) < 9 else x,
    lambda x: x.roll(1, 1),
    lambda x: x - x.mean(1, keepdim=True),
    lambda x: x - x.amax(-1, keepdim=True),
    lambda x: x / (1 + x.norm(dim=1, keepdim=True)),
    lambda x: x * x.logsumexp(1).unsqueeze(1).tanh(),
    lambda x: x + x.detach().sin(),
    lambda x: x.clone().mul_(0.5).add_(1),
    lambda x: torch.where(x > 0.1, x, x * 0.3),
    lambda x: x.reshape(len(x), 1, x.size(1)).expand(-1, 2, -1).sum(1),
]
PAIRS = [
    *(torch.add, torch.sub, torch.mul, torch.maximum, torch.minimum, torch.logaddexp),
    lambda a, b: a / (1 + b * b),
    lambda a, b: torch.lerp(a, b, a.sigmoid()),
    lambda a, b: a * (a * b).sum(1, keepdim=True).tanh(),
    lambda a, b: torch.stack([a, b], dim=2).mean(2),
    lambda a, b: torch.addcmul(a, a, b, value=0.5),
    lambda a, b: torch.einsum("nd,nd->n", a, b).sigmoid()[:, None] * b,
]


class Recipe(nn.Module):
    """Some operations, each on earlier results, and then the last results at the wanted widths."""

    def __init__(self, draw, widths, wanted, *, on_edges):
        super().__init__()
        self.draw, self.widths, self.steps = draw, list(widths), []
        self.parts, self.weights = nn.ModuleList(), nn.ParameterList()
        kinds = [
            self.activation,
            self.pair,
            self.pair,
            self.linear,
            self.join,
            self.cut,
            self.other,
        ]
        for _ in range(draw.randint(1, 6)):
            draw.choice(kinds + [self.by_edge] * 2 * on_edges)(self.pick())
        last = [len(self.widths) - 1, *(self.pick() for _ in wanted[1:])]
        self.results = [self.sized(i, width) for i, width in zip(last, wanted, strict=True)]
        del self.draw

    def forward(self, values, edges=None):
        for step in self.steps:
            values = [*values, step(values, edges)]
        return [values[i] for i in self.results]

    def pick(self):
        return max(self.draw.randrange(len(self.widths)) for _ in range(self.draw.randint(1, 2)))

    def add(self, width, step):
        self.widths.append(width)
        self.steps.append(step)
        return len(self.widths) - 1

    def weight(self, *shape):
        self.weights.append(torch.randn(*shape) / 2)
        return self.weights[-1]

    def module(self, module):
        self.parts.append(module)
        return module

    def sized(self, i, width):
        return i if self.widths[i] == width else self.linear(i, width)

    def activation(self, i):
        function = self.draw.choice(ACTIVATIONS)
        self.add(self.widths[i], lambda v, _: function(v[i]))

    def pair(self, i):
        function, j = self.draw.choice(PAIRS), self.sized(self.pick(), self.widths[i])
        self.add(self.widths[i], lambda v, _: function(v[i], v[j]))

    def linear(self, i, width=None):
        size, width = self.widths[i], width or self.draw.choice([1, 2, 4, 6, 18, 35])
        how = self.draw.randrange(4)
        if how == 0:
            layer = self.module(nn.Linear(size, width, bias=self.draw.random() < 0.7))
            return self.add(width, lambda v, _: layer(v[i]))
        W = self.weight(size + 2, width + 1) if how == 1 else self.weight(width, size)
        if how == 1:
            return self.add(width, lambda v, _: v[i] @ W[1:-1, 1:])
        return self.add(width, lambda v, _: (W @ v[i].t()).t() if how == 2 else v[i] @ W.tanh().T)

    def join(self, i):
        j = self.pick()
        self.add(self.widths[i] + self.widths[j], lambda v, _: torch.cat([v[i], v[j]], -1))

    def cut(self, i):
        size = self.widths[i]
        first = self.draw.randint(1, size)
        if size % 2 == 0 and self.draw.random() < 0.5:
            function = self.draw.choice([F.glu, lambda x: x.chunk(2, 1)[1], lambda x: x[:, ::2]])
            self.add(size // 2, lambda v, _: function(v[i]))
        else:
            self.add(first, lambda v, _: v[i].split([size - first, first], 1)[1])

    def other(self, i):
        size, how = self.widths[i], self.draw.randrange(5)
        if how < 2:
            layer = self.module([nn.LayerNorm(size, eps=0.1), nn.Dropout(0.3)][how])
            self.add(size, lambda v, _: layer(v[i].contiguous()))
        elif how == 2:
            gain = self.weight(size)
            self.add(size, lambda v, _: v[i] * gain + gain[0])
        else:
            j = self.pick()
            cell = self.module([nn.GRUCell, nn.RNNCell][how - 3](self.widths[j], size))
            self.add(size, lambda v, _: cell(v[j], v[i]))

    def by_edge(self, i):
        size, how = self.widths[i], self.draw.randrange(8)
        table = self.weight(TYPES, size, size) if how == 7 else self.weight(TYPES, size)
        heads = 2 - size % 2
        shape = heads, size // heads

        def attend(v, e):
            parts = v[i].unflatten(1, shape)
            return (
                softmax(parts.sum(2), e["index"], num_nodes=e["size"])[..., None] * parts
            ).flatten(1)

        steps = [
            attend,
            lambda v, e: softmax(v[i], e["index"]),
            lambda v, e: v[i] - scatter(v[i], e["index"], 0, e["size"], "mean")[e["index"]],
            lambda v, e: v[i] * table[e["type"]],
            lambda v, e: v[i] + F.embedding(e["rank"], table),
            lambda v, e: v[i] * e["weight"].view(-1, 1) * (e["type"] != 1).unsqueeze(1),
            lambda v, e: v[i] * F.one_hot(e["type"] % size, size),
            lambda v, e: (table[e["type"]] @ v[i].tanh()[..., None])[..., 0],
        ]
        self.add(size, steps[how])


class RandomCell(TreeConv):
    state_names = ("h", "c")

    def __init__(self, seed):
        draw = random.Random(seed)
        torch.manual_seed(seed)
        inputs, d, self.second, sent = (draw.choice([1, 3, 4, 20]) for _ in range(4))
        how = draw.choice(["sum", "sum", "mean", "max", "min", "slots"])
        options = {"arity": ARITY} if how == "slots" else {"aggr": how}
        flow = draw.choice(["source_to_target", "target_to_source"])
        super().__init__(inputs, d, flow=flow, **options)
        self.send = Recipe(draw, [inputs, inputs, self.second, d], [sent], on_edges=True)
        widths = [2, inputs, sent * options.get("arity", 1)]
        self.inner = Recipe(draw, widths, [d, self.second], on_edges=False)
        has_leaf = draw.random() < 0.3
        self.leaf = Recipe(draw, widths, [d, self.second], on_edges=False) if has_leaf else None

    def state_shapes(self):
        return [(self.out_channels,), (self.second,)]

    def message(self, h_j, c_j, x_i, x_j, index, size_i, edge_type, edge_rank, edge_weight):
        edges = {"type": edge_type, "rank": edge_rank, "weight": edge_weight}
        return self.send([x_j, x_i, c_j, h_j], edges | {"index": index, "size": size_i})[0]

    def update(self, inputs, x, extra, level):
        recipe = self.leaf if self.leaf is not None and level == 0 else self.inner
        h, c = recipe([extra, x, inputs.flatten(1)])
        return h.tanh(), c / (1 + c.abs())


def random_graph(seed, most=25):
    """A forest or a DAG, perhaps with no edge, in a random node order."""
    draw = random.Random(seed)
    size, is_dag, edges, taken = draw.randint(1, most), draw.random() < 0.5, [], set()
    for node in range(1, size):
        for rank in draw.sample(range(ARITY), draw.choice([0, 0, 1, 2, 3])):
            child = draw.randrange(node)
            if is_dag or child not in taken:
                taken.add(child)
                edges.append((child, node, rank))
    name = draw.sample(range(size), size)
    draw.shuffle(edges)
    return bare([(name[child], name[parent], rank) for child, parent, rank in edges], size)
