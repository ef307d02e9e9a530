"""A stock PyG convolution, run level by level."""

import copy
import math
import re
from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import dropout, leaky_relu
from torch.nn.parameter import is_lazy
from torch_geometric.nn import GATv2Conv, Linear, MessagePassing
from torch_geometric.utils import scatter

from gtree.compiler.trace.effects import has_hooks
from gtree.nn import level_norms
from gtree.nn.tree_conv import TreeConv

_EDGE_ARGUMENTS = "edge_attr", "edge_weight", "edge_type"


class Topological(TreeConv):
    """Makes a tree layer of a PyG convolution, by running it level by level from the leaves up.

    ::

        h_v = act(conv(source: the finished h of v's children, target: x_v))

    One such layer thus spans a graph of any depth. The convolution must be *bipartite*: it must
    take source and target features as a pair. Sources have ``out_channels`` features and targets
    ``in_channels``, so make it with ``in_channels=(out, in)``, or with one size for both. A
    convolution that adds self-loops, as ``GATv2Conv`` does by default, also gets x_v as a source,
    so its two sizes must be equal. One that reads nothing but the children is refused.

    Args:
        conv: The convolution, such as ``SAGEConv``, ``GATv2Conv``, ``GINConv`` or
            ``TransformerConv``.
        act: An activation for each state. A bounded one, such as ``torch.tanh``, keeps deep graphs
            stable.
        flow: ``"source_to_target"`` runs from the leaves up, ``"target_to_source"`` from the roots
            down. Leave the flow of ``conv`` as it is.
        out_channels: The output size of ``conv``. Only needed if it cannot be read from ``conv``.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]`` -> ``h [N, out_channels]``. Pass
        ``edge_attr``, ``edge_weight`` or ``edge_type`` by keyword.

    Example::

        from torch_geometric.nn import SAGEConv

        layer = gtree.nn.Topological(SAGEConv((16, 8), 16), act=torch.tanh)
        x, edge_index = torch.randn(3, 8), torch.tensor([[0, 1], [1, 2]])
        print(layer(x, edge_index).shape)  # torch.Size([3, 16])
    """

    def __init__(
        self,
        conv: MessagePassing,
        *,
        act: Callable[[Tensor], Tensor] | None = None,
        flow: str = "source_to_target",
        out_channels: int | None = None,
    ) -> None:
        _check(conv)
        width, sizes = out_channels or _width(conv), getattr(conv, "in_channels", -1)
        source, target = (sizes, sizes) if isinstance(sizes, int) else sizes
        if source not in (-1, width):
            raise ValueError(
                f"{type(conv).__name__} reads {source} numbers from a child, whose state has "
                f"{width}. Make it with in_channels=({width}, {target})."
            )
        if _ignores_own_input(conv, width, width if target == -1 else target):
            raise ValueError(
                f"This {type(conv).__name__} reads only a node's children, so no x would ever "
                "enter at the leaves, and the output would not depend on x. Make it with "
                "add_self_loops=True, residual=True or root_weight=True, whichever it has."
            )
        super().__init__(target, width, flow=flow)
        self.conv, self.act = conv, act
        self._edge_arguments = set(_EDGE_ARGUMENTS) & set(signature(conv.forward).parameters)

    def takes(self, name: str) -> bool:
        if name == "edge_attr" and getattr(self.conv, "edge_dim", 0) is None:
            return hasattr(self.conv, "nn")  # GINEConv adds it as it is; the others would drop it.
        return name in self._edge_arguments

    def aggregate(
        self,
        inputs: Tensor,
        edge_index: Tensor,
        index: Tensor,
        x: Tensor,
        edge_attr: Tensor | None = None,
        edge_weight: Tensor | None = None,
        edge_type: Tensor | None = None,
    ) -> Tensor:
        conv = self.conv
        has_loops = getattr(conv, "add_self_loops", False)
        if x.size(1) != self.out_channels and (has_loops or hasattr(conv, "eps")):
            advice = " Or make it with add_self_loops=False, residual=True." if has_loops else ""
            raise ValueError(
                f"{type(conv).__name__} adds a node's x to its children's states, so x needs "
                f"{self.out_channels} columns, got {x.size(1)}. Project x first.{advice}"
            )
        if has_loops and _has_plain_attention(conv):
            return _attend(conv, x, inputs, index, edge_attr)
        edges = edge_index if self.flow == "source_to_target" else edge_index.flip(0)
        if has_loops:  # PyG then links source i to target i.
            inputs, edges = torch.cat([x, inputs]), torch.stack([edges[0] + x.size(0), index])
        given = zip(_EDGE_ARGUMENTS, (edge_attr, edge_weight, edge_type), strict=True)
        on_edges = {name: value for name, value in given if value is not None}
        if not conv.explain:
            return conv((inputs, x), edges, **on_edges)
        conv._explain = False  # The mask is for the whole graph, and the inputs have had it.
        try:
            return conv((inputs, x), edges, **on_edges)
        finally:
            conv._explain = True

    def update(self, inputs: Tensor) -> Tensor:
        return inputs if self.act is None else self.act(inputs)

    def __repr__(self) -> str:
        return f"Topological({self.conv})"


def _has_plain_attention(conv: Any) -> bool:
    """Whether ``_attend`` computes what this convolution does."""
    is_stock = type(conv) is GATv2Conv and not has_hooks(conv)
    return is_stock and conv.aggr in ("add", "sum") and isinstance(conv.fill_value, str)


def _attend(conv: Any, x: Tensor, h_j: Tensor, index: Tensor, edge_attr: Tensor | None) -> Tensor:
    """``GATv2Conv`` with self-loops. PyG adds those as edges, which a fused sweep has no rows for.

    Here a node's own term joins the softmax over its children.
    """
    heads, size = (conv.heads, conv.out_channels), x.size(0)
    own, sent = conv.lin_l(x).unflatten(1, heads), conv.lin_l(h_j).unflatten(1, heads)
    query = conv.lin_r(x).unflatten(1, heads)
    pairs = [query + own, query.index_select(0, index) + sent]
    if edge_attr is not None:
        edge_attr = edge_attr.unsqueeze(1) if edge_attr.dim() == 1 else edge_attr
        on_loops = scatter(edge_attr, index, 0, size, conv.fill_value)
        for k, attributes in enumerate((on_loops, edge_attr)):
            pairs[k] = pairs[k] + conv.lin_edge(attributes).unflatten(1, heads)
    scores = [(leaky_relu(p, conv.negative_slope) * conv.att).sum(2, keepdim=True) for p in pairs]

    top = scores[0].detach()
    if h_j.size(0):
        top = top.maximum(scatter(scores[1].detach(), index, 0, size, "max"))
    weights = (scores[0] - top).exp(), (scores[1] - top.index_select(0, index)).exp()
    total = weights[0] + scatter(weights[1], index, 0, size)
    kept = [dropout(weight, conv.dropout, conv.training) for weight in weights]
    out = (kept[0] * own + scatter(kept[1] * sent, index, 0, size)) / total
    out = out.flatten(1) if conv.concat else out.mean(1)
    out = out if conv.res is None else out + conv.res(x)
    return out if conv.bias is None else out + conv.bias


@torch.no_grad()
def _ignores_own_input(conv: Any, source: int, target: int) -> bool:
    """Whether a leaf's state comes out as numbers, though its x is NaN."""
    if getattr(conv, "add_self_loops", False) or not getattr(conv, "root_weight", True):
        return not getattr(conv, "add_self_loops", False)
    try:
        twin = copy.deepcopy(conv).to("cpu", torch.float32).eval()
        inputs = torch.zeros(0, source), torch.full((1, target), math.nan)
        with torch.random.fork_rng([], enabled=any(map(is_lazy, twin.parameters()))):
            return not twin(inputs, torch.zeros(2, 0, dtype=torch.long)).isnan().any()
    except Exception:  # It needs more arguments, so it cannot be tried.
        return False


def _check(conv: Any) -> None:
    name = type(conv).__name__
    if not isinstance(conv, MessagePassing) or isinstance(conv, TreeConv):
        raise ValueError(f"Topological takes a convolution of PyG, such as SAGEConv; got {name}.")
    x = next(iter(signature(conv.forward).parameters.values())).annotation
    if x is not Parameter.empty and not re.search("tuple|pair", str(x), re.IGNORECASE):
        raise ValueError(
            f"{name} is not bipartite: it does not take source and target features as a pair, "
            "which Topological needs to pass the children's states beside a node's x. Use "
            "SAGEConv, GraphConv, GATv2Conv, GINConv or TransformerConv."
        )
    if conv.flow != "source_to_target":
        raise ValueError(f"Give flow to Topological, and leave that of {name} as it is.")
    for module in conv.modules():
        if isinstance(module, level_norms.BATCH_NORMS) or level_norms.is_over_graphs(module):
            raise ValueError(
                f"{name} holds a {type(module).__name__}, which would normalise each level on its "
                "own. Use torch.nn.LayerNorm, or norm=None."
            )


def _width(conv: Any) -> int:
    if hasattr(conv, "out_channels"):
        return conv.out_channels * (conv.heads if getattr(conv, "concat", False) else 1)
    inner = getattr(conv, "nn", conv).modules()
    linears: list[Any] = [
        module for module in inner if isinstance(module, torch.nn.Linear | Linear)
    ]
    if not linears:
        raise ValueError(f"The output size of {type(conv).__name__} is unknown. Pass out_channels.")
    return getattr(linears[-1], "out_features", None) or linears[-1].out_channels
